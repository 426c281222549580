"""What a Redis URL means. Every process connects by this one reading, since each library has its own."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

_LONGEST = 20_000
_SOCKET_SCHEMES = ("unix", "redis+socket")
_SENTINEL_SCHEMES = ("sentinel", "redis+sentinel", "rediss+sentinel")
_SCHEMES = ("redis", "rediss", *_SOCKET_SCHEMES, *_SENTINEL_SCHEMES)
_SENTINEL_FORM = "redis+sentinel://HOST:26379,HOST:26379/MASTER_NAME"


@dataclass(frozen=True)
class RedisUrl:
    # One server, or the Sentinels that know the master, or none for a socket.
    hosts: list[tuple[str, int]]
    tls: bool
    master_name: str | None
    # As redis-py's connections take them.
    options: dict[str, Any] = field(repr=False)
    sentinel_login: dict[str, str] = field(repr=False)


def _switch(text: str) -> bool:
    if text.lower() in ("true", "yes", "on", "1"):
        return True
    if text.lower() in ("false", "no", "off", "0"):
        return False
    raise ValueError("true or false")


def _whole(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise ValueError("a whole number")
    return int(text)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", text) or not float(text):
        raise ValueError("a number of seconds above 0")
    return float(text)


def _certificate_check(text: str) -> str:
    if (word := text.lower().removeprefix("ssl.").removeprefix("cert_")) in ("required", "optional", "none"):
        return word
    raise ValueError("required, optional or none")


def _verify_flags(text: str) -> list[int]:
    from ssl import VerifyFlags

    try:
        return [VerifyFlags[name] for name in re.findall(r"\w+", text)]
    except KeyError:
        raise ValueError("names such as VERIFY_X509_STRICT") from None


_PARAMETERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("username", "password", "client_name"), str),
    **dict.fromkeys(("master_name", "sentinel_username", "sentinel_password"), str),
    **dict.fromkeys(("db", "virtual_host", "protocol", "health_check_interval", "max_connections"), _whole),
    **dict.fromkeys(("socket_timeout", "socket_connect_timeout"), _seconds),
    **dict.fromkeys(("socket_keepalive", "retry_on_timeout", "ssl_check_hostname"), _switch),
    **dict.fromkeys(("ssl_ca_certs", "ssl_ca_path", "ssl_ca_data", "ssl_ciphers"), str),
    **dict.fromkeys(("ssl_certfile", "ssl_keyfile", "ssl_password"), str),
    **dict.fromkeys(("ssl_include_verify_flags", "ssl_exclude_verify_flags"), _verify_flags),
    "ssl_cert_reqs": _certificate_check,
    "ssl_min_version": _whole,
}


def read_redis_url(url: str) -> RedisUrl:
    """Raises ValueError, in words that repeat no value: any part could be a piece of a password."""
    scheme = url.partition("://")[0].lower()
    if scheme not in _SCHEMES or "://" not in url:
        raise ValueError(
            "expected a URL that starts with redis:// or rediss:// or unix:// or redis+sentinel://"
        )
    if len(url) > _LONGEST:
        raise ValueError(f"the URL is longer than {_LONGEST:,} characters.")
    watched, tls = scheme in _SENTINEL_SCHEMES, scheme.startswith("rediss")
    try:
        # Celery's way to list Sentinels is a whole URL for each, between semicolons.
        parts = [urlsplit(part) for part in (re.split(r";\s*(?=[\w+]+://)", url) if watched else [url])]
        hosts = [host for part in parts for host in _hosts(part, 26379 if watched else 6379)]
    except ValueError:
        raise ValueError("the URL's host or port is malformed. Percent-encode its password.") from None
    if len(hosts) > 1 and not watched:
        raise ValueError(f"only Sentinels can be listed, as in {_SENTINEL_FORM}")

    options = _parameters("&".join(part.query for part in parts))
    for part in parts:
        login = {"username": part.username, "password": part.password}
        options |= {name: unquote(value) for name, value in login.items() if value}
    path = next((unquote(part.path) for part in parts if part.path.strip("/")), "")
    if "virtual_host" in options:
        options.setdefault("db", options.pop("virtual_host"))
    if scheme in _SOCKET_SCHEMES:
        if not path:
            raise ValueError("expected the socket's path, as in unix:///run/redis/redis.sock")
        hosts, options["path"] = [], path
        options.pop("socket_keepalive", None)
    else:
        options = _in_path(path, watched=watched) | options

    master_name = options.pop("master_name", None)
    login = {key: options.pop(f"sentinel_{key}", None) for key in ("username", "password")}
    if watched and not master_name:
        raise ValueError(f"expected the master's name, as in {_SENTINEL_FORM} or with ?master_name=NAME")
    if not watched and (master_name or any(login.values())):
        raise ValueError(f"a URL for Sentinels looks like {_SENTINEL_FORM}")
    if not tls and any(name.startswith("ssl_") for name in options):
        raise ValueError("the ssl_ parameters need a URL that starts with rediss:// or rediss+sentinel://")
    if options.get("ssl_cert_reqs") == "none":
        options["ssl_check_hostname"] = False
    # Ignore this option. Each process opens only a few connections, and a lower limit would stop it.
    options.pop("max_connections", None)
    return RedisUrl(hosts, tls, master_name, options, {key: value for key, value in login.items() if value})


def _hosts(url: SplitResult, default_port: int) -> list[tuple[str, int]]:
    listed = [urlsplit(f"//{host.strip()}") for host in url.netloc.rpartition("@")[2].split(",")]
    return [(unquote(host.hostname or "localhost"), host.port or default_port) for host in listed]


def _parameters(query: str) -> dict[str, Any]:
    options = {}
    for name, text in parse_qsl(query):
        if name not in _PARAMETERS:
            raise ValueError(
                f"the URL has an unknown parameter. These are known: {', '.join(sorted(_PARAMETERS))}."
            )
        try:
            options[name] = _PARAMETERS[name](text)
        except ValueError as expected:
            raise ValueError(f"the URL's {name} must be {expected}.") from None
    return options


def _in_path(path: str, *, watched: bool) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for word in filter(None, path.split("/")):
        name = "db" if re.fullmatch(r"[0-9]{1,9}", word) else "master_name"
        if name in found or (name == "master_name" and not watched):
            raise ValueError(
                "the URL must end in a database's number, such as /0. Percent-encode its password."
            )
        found[name] = int(word) if name == "db" else word
    return found
