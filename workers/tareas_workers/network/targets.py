"""Reads a URL as a model or a redirect gave it, so that what is checked is what is requested."""

import re
from dataclasses import dataclass
from urllib.parse import quote, urljoin, urlsplit

from tareas.errors import InputError
from tareas.task import hosts
from tareas.text import quoted

MAX_URL_LENGTH = 4000

_PORTS = {"http": 80, "https": 443}
# "example.com:8080" has a port, not a scheme.
_SCHEME = re.compile(r"([a-z][a-z0-9+-]*):(?![0-9]+([/?#]|$))", re.IGNORECASE)
_AUTHORITY = re.compile(r"(\[[^\]]+\]|[^:]+)(?::([0-9]{0,9}))?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_WRAPPERS = ("<>", '""', "''", "``")
_LEFT_AS_WRITTEN = "%/?:@!$&'()*+,;=[]"
_EXPECTED = 'Expected a URL such as "https://example.com/page"'


class FetchError(InputError):
    """The URL cannot be fetched. Nothing was sent or looked up."""


@dataclass(frozen=True)
class Target:
    url: str
    host: str
    port: int


def target_of(url: str) -> Target:
    """With no scheme, it is https. The fragment is dropped, since it is never sent."""
    url = url.strip()
    if url[:1] + url[-1:] in _WRAPPERS:
        url = url[1:-1].strip()
    _check_characters(url)
    if not _SCHEME.match(url):
        url = f"https://{url.removeprefix('//')}"
    try:
        parts = urlsplit(url)
    except ValueError:
        raise FetchError(f"{_EXPECTED}, but its host cannot be read.") from None
    if parts.scheme not in _PORTS:
        raise FetchError(f"Only http and https can be fetched, not {quoted(parts.scheme)}.")
    host, port = _host_and_port(parts.netloc.strip(), _PORTS[parts.scheme])
    authority = host if port == _PORTS[parts.scheme] else f"{host}:{port}"
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    url = f"{parts.scheme}://{authority}{quote(path, safe=_LEFT_AS_WRITTEN)}"
    _check_characters(url)
    return Target(url, host, port)


def redirected(origin: Target, location: str) -> Target:
    _check_characters(location)
    try:
        url = urljoin(origin.url, location)
    except ValueError:
        raise FetchError(f"{_EXPECTED}, but its host cannot be read.") from None
    return target_of(url)


def _check_characters(url: str) -> None:
    if len(url) > MAX_URL_LENGTH:
        raise FetchError(f"The URL has {len(url):,} characters, and the most is {MAX_URL_LENGTH:,}.")
    if found := _CONTROL.search(url):
        raise FetchError(f"The URL holds the control character U+{ord(found[0]):04X}.")


def _host_and_port(authority: str, default_port: int) -> tuple[str, int]:
    if "@" in authority:
        # Not repeated, since it may hold a password.
        raise FetchError("A URL with a user or password in it cannot be fetched.")
    if not authority:
        raise FetchError(f"{_EXPECTED}, but it has no host.")
    found = _AUTHORITY.fullmatch(authority)
    port = int(found[2]) if found and found[2] else default_port
    if found is None or not 0 < port < 65536:
        raise FetchError(f"Expected a host, and at most a port from 1 to 65535; got {quoted(authority)}.")
    try:
        return hosts.canonical(found[1]), port
    except ValueError:
        raise FetchError(f"{quoted(found[1])} is neither a host's name nor a whole address.") from None
