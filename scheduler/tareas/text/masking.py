"""Keeps secrets out of text that is stored, logged or sent to a model."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote, quote_plus, unquote

from tareas.text import webhook_secrets

# A model may copy this into a command, so it must mean nothing to a shell, as stars would.
HIDDEN = "«masked»"
SHORTEST_SECRET = 4

_CREDENTIAL_NAME = re.compile(
    r"(_KEY|APIKEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|_PASS|_PWD|CREDENTIALS|_DSN|BASIC_AUTH)$"
    r"|(^|_)(DATABASE|POSTGRES|REDIS|REDIS_TLS|BROKER|WEBHOOK)_UR[LI]$"
    r"|^TAREAS_(?!PUBLIC_URL$).*URL$|^AWS_(ACCESS_KEY_ID|BEARER_TOKEN_.*)$",
    re.IGNORECASE,
)
_PASSWORD_NAME = re.compile(r"PASS|PWD|SECRET", re.IGNORECASE)
_CREDENTIAL_HEADER = re.compile(r"auth|access|cookie|key|token|secret|pass|signature|session", re.IGNORECASE)
_PLAIN_HEADER = re.compile(r"^(accept|content-|user-agent|origin|referer|host)|version|region", re.IGNORECASE)
# Values that are not masked: ordinary words and small numbers. They are settings, or dummy keys for a local
# server.
_WORD = re.compile(
    r"(?!.*[^aeiouyAEIOUY\d\W]{5})([A-Z]?[a-z]{1,12}|[A-Z]{1,12})|[0-9]{1,5}|[a-z]{2}-[a-z]+-\d"
    r"|(?i:lm[-_]studio|llama[-.]cpp|llama\d|vllm|not[-_](needed|used|required)|no[-_]key)"
)
# Switches and stock passwords. Masking them would hide nothing, and would eat `psql -U postgres`.
_NO_SECRET = re.compile(
    "true|false|none|null|empty|unset|enabled|disabled|auto|default|admin|root|user|guest|test|example|"
    "password|secret|postgres|postgresql|mysql|redis|tareas",
    re.IGNORECASE,
)

_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+.-]*)://(?P<rest>\S+)", re.IGNORECASE)
# Up to the last "@", because people paste passwords that hold "@", "/" or "#" unquoted.
_PASSWORD = re.compile(r"(?P<before>://[^:/]*:)(?P<secret>.+)(?=@)")
_STRICT_PASSWORD = re.compile(r"(?P<before>://[^:/]*:)(?P<secret>[^/?]+)(?=@)")
_PARAMETER = re.compile(
    r"(?P<before>(?:^|[?&;\s])[\w+:-]*(?:pass|password|pwd|token|secret|key|auth|authorization|sig)=)"
    r"(?P<secret>[^&\s]+)",
    re.IGNORECASE,
)
# The paths in these name a file or a database: ordinary words that output is full of.
_SCHEMES_WITHOUT_TOKENS = ("sqlite", "postgres", "redis", "sentinel", "valkey", "unix", "file")


class Mask:
    """Replaces each secret, in the spellings it usually leaks in, with `HIDDEN`."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = frozenset(secrets)
        parts = {part for secret in self._secrets for part in _parts(secret) if _can_be_secret(part)}
        self._spellings = tuple({spelling for part in parts for spelling in _spellings(part)})
        self.longest: int = max([webhook_secrets.LENGTH, *map(len, self._spellings)])

    def __call__(self, text: str) -> str:
        return self.excerpt(text, 0, len(text))

    def plus(self, more: Iterable[str]) -> "Mask":
        return Mask(self._secrets.union(more))

    def excerpt(self, text: str, start: int, end: int) -> str:
        """`text[start:end]` masked, including a secret that lies only partly inside it."""
        pieces: list[str] = []
        position = start
        for first, last in sorted(self._spans(text)):
            if first >= end or last <= position:
                continue
            if first >= position or not pieces:
                pieces += [text[position:first], HIDDEN]
            position = last
        return "".join([*pieces, text[position:end]])

    def in_pieces(self, pieces: Iterable[str], *, cut_short: bool = False) -> Iterator[str]:
        """Masks a text that is too large to hold. If it is `cut_short`, a secret's beginning is left off."""
        text = ""
        for piece in pieces:
            text += piece
            # Every secret that begins before the cut is whole by now, and the cut goes through none.
            cut = max(len(text) - self.longest, 0)
            spans = sorted(self._spans(text), reverse=True)
            # Secrets that overlap are hidden as one, so of a long chain only the end need be kept.
            keep_from = min((first for first, last in spans if first < cut < last), default=cut)
            for first, last in spans:
                cut = first if first < cut < last else cut
            yield self.excerpt(text, 0, cut)
            text = text[keep_from:]
        yield self.excerpt(text, 0, self.unfinished_at(text) if cut_short else len(text))

    def unfinished_at(self, text: str) -> int:
        """Where `text` ends in what may be the beginning of a secret, or else its length."""
        begun = webhook_secrets.UNFINISHED.search(text)
        earliest = begun.start() if begun else len(text)
        for spelling in self._spellings:
            found = text.find(spelling[0], max(len(text) - len(spelling) + 1, 0), earliest)
            while found >= 0 and not spelling.startswith(text[found:]):
                found = text.find(spelling[0], found + 1, earliest)
            earliest = found if found >= 0 else earliest
        return earliest

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        yield from (found.span() for found in webhook_secrets.WHOLE.finditer(text))
        # Replacing one secret after another would leave the rest of one that overlaps an earlier one.
        for spelling in self._spellings:
            found = text.find(spelling)
            while found >= 0:
                yield found, found + len(spelling)
                found = text.find(spelling, found + 1)


def secrets_in(environ: Mapping[str, str]) -> list[str]:
    """The values of the variables that are plainly credentials."""
    return [
        value
        for name, value in environ.items()
        if (_CREDENTIAL_NAME.search(name) or _STRICT_PASSWORD.search(value)) and may_be_secret(name, value)
    ]


def secrets_named(names: Iterable[str], environ: Mapping[str, str]) -> list[str]:
    """Those among the variables that a task's `env` names."""
    return [environ[name] for name in names if name in environ and may_be_secret(name, environ[name])]


def secrets_in_headers(headers: Mapping[str, str]) -> Iterator[str]:
    for name, value in headers.items():
        # What follows a scheme such as "Bearer", and each cookie's value.
        words = [*value.split()[-1:], *re.findall(r"=([^;\s=]+)", value)]
        if _CREDENTIAL_HEADER.search(name):
            yield from (word for word in words if may_be_secret(name, word))
        elif not _PLAIN_HEADER.search(name):
            yield from filter(_looks_random, words)


def may_be_secret(name: str, value: str) -> bool:
    """False for an everyday word or the path of a file, unless `name` says that it is a password."""
    if not _can_be_secret(value) or (value.startswith("/") and os.path.exists(value)):  # noqa: PTH110
        return False
    return bool(_PASSWORD_NAME.search(name)) or not _WORD.fullmatch(value)


def hide_password(url: str) -> str:
    """A database or Redis URL fit for printing."""
    for pattern in (_PASSWORD, _PARAMETER):
        url = pattern.sub(r"\g<before>***", url)
    return url


def _can_be_secret(text: str) -> bool:
    return len(text) >= SHORTEST_SECRET and not _NO_SECRET.fullmatch(text)


def _parts(secret: str) -> Iterator[str]:
    if secret.strip():
        yield secret
    for line in map(str.strip, secret.splitlines()):
        yield line
        for credential in _credentials_in_url(line):
            yield credential
            yield unquote(credential)


def _credentials_in_url(text: str) -> Iterator[str]:
    url = _URL.fullmatch(text)
    if url is None:
        return
    for pattern in (_PASSWORD, _STRICT_PASSWORD, _PARAMETER):
        yield from (found["secret"] for found in pattern.finditer(text))
    if not url["scheme"].lower().startswith(_SCHEMES_WITHOUT_TOKENS):
        # Chat services put their tokens where the user, the host or a folder would be.
        yield from filter(_looks_random, re.split(r"[/:@?&=#,]", url["rest"]))


def _looks_random(word: str) -> bool:
    has_capital = word != word.lower()
    has_digit = any(map(str.isdigit, word))
    if "." in word:
        return len(word) >= 20 and has_capital
    return len(word) >= 20 or (len(word) >= 8 and not word.isdigit() and has_digit)


def _spellings(secret: str) -> set[str]:
    # The environment can hold bytes that are not UTF-8; a command's output shows them replaced or escaped.
    raw = secret.encode(errors="surrogateescape")
    escaped = json.dumps(secret)[1:-1]
    return {
        secret,
        raw.decode(errors="replace"),
        raw.decode(errors="backslashreplace"),
        quote(raw),
        quote(raw, safe=""),
        quote_plus(raw),
        escaped,
        escaped.replace("/", "\\/"),
        json.dumps(secret, ensure_ascii=False)[1:-1],
    }
