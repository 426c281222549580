"""Which addresses are worth a link in a message that is read on another device."""

import ipaddress
import socket
from urllib.parse import urlsplit


def leads_elsewhere(url: str) -> bool:
    """False for a loopback or unspecified address, which on a phone is the phone."""
    if url.lower().startswith("mailto:"):
        return True
    try:
        host = (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:
        return False
    try:
        # Browsers read "127.1" and "2130706433" as inet_aton does.
        address = ipaddress.ip_address(host if ":" in host else socket.inet_aton(host))
    except (ValueError, OSError):
        return host.rpartition(".")[2] not in ("", "localhost", "localdomain")
    address = getattr(address, "ipv4_mapped", None) or address
    return not (address.is_loopback or address.is_unspecified)
