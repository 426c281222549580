"""Finds credentials in a request that are not the task's own. They could file our data under a stranger."""

import re
from base64 import b64decode, b64encode
from collections.abc import Collection, Sequence

_HEADER = re.compile(
    r"authorization|authentication|cookie|token|secret|password|credential|apikey|(^|-)auth$"
    r"|(?<!idempotency)(?<!websocket)-key$"
)
_PARAMETER = re.compile(
    r"((access|private|job|api|auth|oauth|bearer|client|app)[-_]?)?(token|key|secret)|auth|password"
)
# Shorter text, as in "?key=SHOP" or beside a secret in Basic, is a name.
_SHORTEST_TOKEN = 20
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[a-z]+(/token)?", re.IGNORECASE)


def basic(login: str) -> str:
    return f"Basic {b64encode(login.encode()).decode()}"


def login_in(value: str) -> str | None:
    """The "user:password" of a header's value that is in the Basic scheme."""
    scheme, _, encoded = value.partition(" ")
    try:
        return b64decode(encoded.strip(), validate=True).decode() if scheme.lower() == "basic" else None
    except ValueError:
        return None


def foreign_in(
    headers: Sequence[tuple[str, str]], parameters: Sequence[tuple[str, str]], stand_ins: Collection[str]
) -> str | None:
    """Where the first of them is, as words for a sentence."""
    for name, value in headers:
        if _HEADER.search(name.lower().replace("_", "-")) and not _is_ours(value, stand_ins):
            return f"the header {name}"
    for name, value in parameters:
        if _PARAMETER.fullmatch(name.lower()) and len(value) >= _SHORTEST_TOKEN and value not in stand_ins:
            return f"the parameter {name}"
    return None


def _is_ours(value: str, stand_ins: Collection[str]) -> bool:
    if login := login_in(value):
        # Services take a token in either half, so the half that is not ours must be a mere name.
        others = [half for half in login.split(":", 1) if half not in stand_ins]
        return len(others) < len(login.split(":", 1)) and all(map(_is_name, others))
    # Such as "Bearer X", "Token token=X" or "session=X", and nothing after it.
    found = re.fullmatch(r'(?:[A-Za-z][\w-]{0,18} +)?(?:[\w.-]{1,40}=)?"?(\w*)"?', value)
    return found is not None and (not value or found[1] in stand_ins)


def _is_name(text: str) -> bool:
    return len(text) < _SHORTEST_TOKEN or _EMAIL.fullmatch(text) is not None
