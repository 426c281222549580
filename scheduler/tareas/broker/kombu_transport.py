"""Kombu's Redis transport on Tareas's connections: the same reading of the URL, and far fewer of them.

The URL comes as the connection's password, which is the one setting that Celery and Flower never show.
"""

import logging
from typing import Any

from kombu.transport import redis
from redis import ConnectionPool, ResponseError

from tareas.broker import redis_connections, redis_faults
from tareas.service.logs import ErrorLog
from tareas.text.masking import hide_password

_refusals = ErrorLog(logging.getLogger(__name__))


class RedisChannel(redis.Channel):
    def __init__(self, connection: Any, **options: Any) -> None:
        self._url = connection.client.password
        self.connection_class = redis_connections.connection_class(self._url)
        super().__init__(connection, **options)  # type: ignore[no-untyped-call]
        # Close the connection that Kombu opened for its ping. Only a consumer would use it again.
        self.async_pool.disconnect()

    @property
    def pool(self) -> ConnectionPool:
        return redis_connections.shared_pool(self._url)

    def maybe_refresh_binding_expiry(self) -> None:
        """Kombu tries again every second, and would log a traceback each time that Redis refuses."""
        try:
            super().maybe_refresh_binding_expiry()  # type: ignore[no-untyped-call]
        except ResponseError as error:
            _refusals.report(redis_faults.explained(error, hide_password(self._url)))

    def _get_pool(self, asynchronous: bool = False) -> ConnectionPool:
        kombus = self._connparams(asynchronous)  # type: ignore[no-untyped-call]
        self.keyprefix_fanout: str = self.keyprefix_fanout.format(db=kombus["db"])
        wanted = {name: kombus[name] for name in ("connection_class", "health_check_interval")}
        return redis_connections.new_pool(self._url, **wanted)

    def _disconnect_pools(self) -> None:
        super()._disconnect_pools()  # type: ignore[no-untyped-call]
        # They may lead to a server that is no longer the master.
        self.pool.disconnect(inuse_connections=False)


class RedisTransport(redis.Transport):
    Channel = RedisChannel
