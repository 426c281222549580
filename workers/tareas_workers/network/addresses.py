"""The address rule: a name never leads to a loopback, private or link-local address that is not listed."""

import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from tareas.errors import TareasError
from tareas.task import hosts

# Each of these carries an IPv4 address in its last 32 bits: mapped, compatible, translated and NAT64.
_CARRIERS = tuple(map(ip_network, ("::ffff:0:0/96", "::/96", "::ffff:0:0:0/96", "64:ff9b::/96")))


class RefusedError(TareasError):
    """Nothing was sent. The text says why, for the agent and for people."""


def resolve(host: str, port: int) -> list[str]:
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def to_dial(host: str, port: int, listed: Sequence[str]) -> list[str]:
    """The addresses of a canonical host that may be dialled. Dial these, since a second look-up can differ.

    Whether the host itself is allowed is the caller's question. Raises OSError for an unknown name.
    """
    literal = hosts.address_in(host)
    found = [literal] if literal else [ip_address(text.partition("%")[0]) for text in resolve(host, port)]
    allowed = [a for a in found if _is_public(a) or hosts.covering(listed, hosts.canonical(str(a)), port)]
    if not allowed:
        entry = hosts.entry_for(hosts.canonical(str(found[0])), port)
        subject = f"{entry} is" if literal else f"{host} leads to {entry},"
        raise RefusedError(f"{subject} a local or private address, which works only when hosts lists it.")
    return [str(address) for address in allowed]


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        if any(address in carrier for carrier in _CARRIERS):
            return _is_public(IPv4Address(address.packed[-4:]))
        if address.sixtofour or address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast
