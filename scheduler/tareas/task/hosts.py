"""The entries of `hosts`, and what each one covers."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address

import idna

from tareas.text import quoted

# An entry with no port stands for these.
WEB_PORTS = (80, 443)

_ENTRY = re.compile(r"(\*\.)?(\[[^\]]+\]|[^:]+)(?::([0-9]{1,9}))?")
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_EXPECTED = 'expected a host such as "example.com", "*.example.com" or "127.0.0.1:8080"'


def address_in(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return ip_address(host.removeprefix("[").removesuffix("]"))
    return None


def canonical(host: str) -> str:
    """The one spelling of a name or an address. Raises ValueError for anything else."""
    if "%" not in host and (address := address_in(host)):
        return f"[{address}]" if address.version == 6 else str(address)
    name = host.lower() if host.isascii() else idna.encode(host, uts46=True).decode()
    name = name.removesuffix(".")
    # Resolvers read "127.1" and "0x7f000001" as addresses.
    if len(name) > 253 or not _NAME.fullmatch(name) or re.search(r"(^|\.)([0-9]+|0x[0-9a-f]*)$", name):
        raise ValueError(f"{quoted(host)} is neither a host's name nor a whole address.")
    return name


def entry(text: str) -> str:
    """Checks an entry as a person wrote it, and gives its stored form."""
    text = text.strip()
    if "@" in text:
        # Not repeated, since it may hold a password.
        raise ValueError(f"{_EXPECTED}, with no user or password.")
    if "/" in text:
        raise ValueError(f"{_EXPECTED}, with no scheme, path or range; got {quoted(text)}.")
    if ":" in text and not text.startswith("[") and address_in(text):
        text = f"[{text}]"
    found = _ENTRY.fullmatch(text) if len(text) <= 300 else None
    if found is None or "*" in found[2]:
        raise ValueError(f"{_EXPECTED}, got {quoted(text)}.")
    try:
        host = canonical(found[2])
    except ValueError:
        raise ValueError(f"{_EXPECTED}, got {quoted(text)}.") from None
    if found[1] and (address_in(host) or "." not in host):
        raise ValueError(f'"*." must stand before a domain, as in "*.example.com"; got {quoted(text)}.')
    if found[3] and not 0 < int(found[3]) < 65536:
        raise ValueError(f"the port in {quoted(text)} is not between 1 and 65535.")
    return f"{found[1] or ''}{host}{f':{int(found[3])}' if found[3] else ''}"


def entry_for(host: str, port: int) -> str:
    """The entry that would cover a canonical host. It is also how a host is shown."""
    return host if port in WEB_PORTS else f"{host}:{port}"


def exact(entries: Iterable[str]) -> list[tuple[str, int]]:
    """Each host and port that the stored entries name without a wildcard."""
    named = [found for found in map(_ENTRY.fullmatch, entries) if found and not found[1]]
    return [(found[2], port) for found in named for port in ([int(found[3])] if found[3] else WEB_PORTS)]


def covering(entries: Iterable[str], host: str, port: int) -> str | None:
    """The first of the stored entries that covers a canonical host."""
    for text in entries:
        found = _ENTRY.fullmatch(text)
        assert found
        named = host.endswith(f".{found[2]}") if found[1] else host == found[2]
        if named and (port == int(found[3]) if found[3] else port in WEB_PORTS):
            return text
    return None


def overlap(text: str, entries: Iterable[str]) -> bool:
    """Whether some host and port is covered both by one stored entry and by one of the others."""
    return any(_reaches_into(text, other) or _reaches_into(other, text) for other in entries)


def _reaches_into(text: str, other: str) -> bool:
    # Any name will do for what a wildcard covers.
    return any(covering([other], host, port) for host, port in exact([text.replace("*", "any")]))
