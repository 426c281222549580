"""The names of events, and which of them a webhook takes. Pure."""

import json
import re
from collections.abc import Sequence

from tareas.errors import InputError
from tareas.text import quoted

MOST_EVENTS = 100
_NAME = re.compile(r"\w[\w .:/-]{0,99}", re.ASCII)


def name_of(header: str, text: str) -> str | None:
    """The header's event and the body's action, as in "issues.opened". Without a header, the body's type."""
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        body = None
    if header:
        action = _field(body, "action") or _field(_field(body, "object_attributes"), "action")
        candidates = [f"{header}.{action}" if isinstance(action, str) else None, header]
    else:
        candidates = [kind if isinstance(kind := _field(body, "type"), str) else None]
    return next((name for name in candidates if name and _NAME.fullmatch(name)), None)


def is_among(event: str | None, listed: Sequence[str]) -> bool:
    """A listed name also covers what follows it after a dot."""
    return bool(event) and any(_plain(event or "").startswith(_plain(name)) for name in listed)


def checked(names: Sequence[str]) -> tuple[str, ...]:
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise InputError('events: expected a list of names, such as ["issues", "push"].')
    if len(names) > MOST_EVENTS:
        raise InputError(f"events: the limit is {MOST_EVENTS} names.")
    for name in names:
        if not _NAME.fullmatch(name.strip()):
            raise InputError(
                f'events: expected a name such as "issues" or "issues.opened", got {quoted(name)}.'
            )
    return tuple(dict.fromkeys(name.strip() for name in names))


def _field(body: object, key: str) -> object:
    return body.get(key) if isinstance(body, dict) else None


def _plain(name: str) -> str:
    """GitLab calls one event "Merge Request Hook" in its header, and "merge_request" elsewhere."""
    return f"{name.lower().rstrip('.')}.".replace(" hook.", ".").replace(" ", "_")
