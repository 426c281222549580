"""Connections to the Redis that a URL names, directly or through its Sentinels."""

from functools import cache
from typing import Any

import redis
from redis import sentinel
from redis.backoff import NoBackoff
from redis.retry import Retry

from tareas.config.redis_url import RedisUrl, read_redis_url

# Without these, a frozen Redis blocks its caller for good.
_TIMEOUTS: dict[str, Any] = {"socket_timeout": 3, "socket_connect_timeout": 3}
# Shorter, since there is another to ask.
_SENTINEL_TIMEOUTS: dict[str, Any] = {"socket_timeout": 1, "socket_connect_timeout": 1}


def connection_class(url: str) -> type[Any]:
    target = read_redis_url(url)
    if target.master_name:
        return sentinel.SentinelManagedSSLConnection if target.tls else sentinel.SentinelManagedConnection
    if not target.hosts:
        return redis.UnixDomainSocketConnection
    return redis.SSLConnection if target.tls else redis.Connection


def new_pool(url: str, **defaults: Any) -> redis.ConnectionPool:
    target = read_redis_url(url)
    options: dict[str, Any] = (
        {"connection_class": connection_class(url)} | _TIMEOUTS | defaults | target.options
    )
    if target.master_name:
        return sentinel.SentinelConnectionPool(target.master_name, _sentinels(url), **options)  # type: ignore[no-untyped-call]
    if target.hosts:
        options["host"], options["port"] = target.hosts[0]
    return redis.ConnectionPool(**options)


@cache
def shared_pool(url: str) -> redis.ConnectionPool:
    """For all of a process's commands that are answered at once."""
    return new_pool(url)


class _Sentinels:
    """Unlike redis-py's own, it keeps no connection open, and says what each Sentinel answered."""

    def __init__(self, target: RedisUrl) -> None:
        self._hosts = target.hosts
        tls = {name: value for name, value in target.options.items() if name.startswith("ssl_")}
        self._options: dict[str, Any] = _SENTINEL_TIMEOUTS | tls | target.sentinel_login | {"ssl": target.tls}

    def discover_master(self, name: str) -> tuple[str, int]:
        faults = []
        for host, port in self._hosts:
            try:
                with redis.Redis(host, port, retry=Retry(NoBackoff(), 0), **self._options) as client:
                    masters = client.sentinel_masters()
            except redis.AuthenticationError:
                fault = "wants another sentinel_password"
            except redis.ResponseError as error:
                fault = "is no Sentinel" if "unknown command" in str(error) else f"refuses ({error})"
            except (redis.RedisError, OSError) as error:
                fault = f"does not answer ({str(error).rstrip('.')})"
            else:
                if name not in masters:
                    fault = f"knows only {', '.join(sorted(masters)) or 'no master'}"
                elif masters[name]["is_sdown"]:
                    fault = "says that it is down"
                else:
                    # Ask this Sentinel first next time, so as not to wait for the ones that failed.
                    self._hosts = sorted(self._hosts, key=lambda other: other != (host, port))
                    return masters[name]["ip"], masters[name]["port"]
            faults.append(f"{host}:{port} {fault}")
        raise sentinel.MasterNotFoundError(f"no Sentinel has a working master {name}: {'; '.join(faults)}.")


@cache
def _sentinels(url: str) -> _Sentinels:
    return _Sentinels(read_redis_url(url))
