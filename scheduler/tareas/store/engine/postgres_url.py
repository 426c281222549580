"""Reads a PostgreSQL URL, which may name several servers."""

import re
from urllib.parse import unquote

from sqlalchemy import URL, make_url

from tareas.version import VERSION

_HOST_LIST = re.compile(r"(?P<before>[\w+]+://(?:[^:/]*(?::[^@]*)?@)?+)(?P<hosts>[^/?]*,[^/?]*)(?P<after>.*)")
_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[^]]+)\]|(?P<name>[^:@\[\]]+))(?::(?P<port>[0-9]{0,5}))?")
# Supabase's dashboard adds these for other clients, and libpq would refuse them.
_NOT_FOR_LIBPQ = ("pgbouncer", "supa")
_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
    # The bare name marks a release that would not notice a migration.
    "application_name": f"tareas {VERSION}",
    "client_encoding": "utf8",
}


def read_url(text: str) -> URL:
    """Raises ValueError or SQLAlchemy's ArgumentError if it is malformed."""
    listed = _HOST_LIST.fullmatch(text)
    url = make_url(listed["before"] + listed["after"] if listed else text)
    given = [unquote(listed["hosts"])] if listed else url.normalized_query.get("host", ())
    addresses = [address.strip() for group in given for address in group.split(",")]
    defaults = _DEFAULTS
    if len(addresses) > 1:
        defaults = defaults | {"target_session_attrs": "read-write"}
        ports = [port for group in url.normalized_query.get("port", ()) for port in group.split(",")]
        url = url.update_query_dict(_servers(addresses, ports or [str(url.port or "")]))
    url = url.set(drivername="postgresql+psycopg").difference_update_query(_NOT_FOR_LIBPQ)
    return url.update_query_dict({key: value for key, value in defaults.items() if key not in url.query})


def _servers(addresses: list[str], ports: list[str]) -> dict[str, str]:
    """`ports` are for the addresses that have none: one for all, or one each."""
    servers = []
    for address, port in zip(addresses, ports * len(addresses) if len(ports) == 1 else ports, strict=True):
        if found := _ADDRESS.fullmatch(address):
            servers.append((found["ipv6"] or found["name"], found["port"] or port))
        elif re.fullmatch(r"[0-9a-fA-F.]*:[0-9a-fA-F.]*:[0-9a-fA-F:.]*", address):
            servers.append((address, port))
        else:
            raise ValueError(address)
    if any(port and not 0 < int(port) < 65536 for _, port in servers):
        raise ValueError("port")
    return {"host": ",".join(host for host, _ in servers), "port": ",".join(port for _, port in servers)}
