"""Where the broker is, whether it works, and the Celery settings that beat and workers share."""

import os
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tareas.config import Settings
from tareas.config.redis_url import read_redis_url
from tareas.config.running_up import up_is_running
from tareas.errors import ConfigError, UnavailableError
from tareas.task.option_list import DEFAULT_QUEUE
from tareas.text.files import read_text
from tareas.text.masking import hide_password

if TYPE_CHECKING:
    from celery import Celery
    from redis import Redis

RUN_TASK = "tareas.run"
# `tareas up` writes its broker's URL into this file in the home.
EMBEDDED_URL = "broker.url"
# Each ping takes a connection, and a crowd of requests for health must not use up a small plan's.
_PINGS = threading.Semaphore(2)
_PING_TURN_SECS = 5
# How soon a worker notices a master that fell silent, and asks the Sentinels again.
_SENTINEL_CHECK_SECS = 5


@dataclass(frozen=True, repr=False)
class Broker:
    url: str
    # Whether `tareas up` brought it, and so ends it.
    private: bool = False

    @property
    def label(self) -> str:
        return hide_password(self.url)

    def redis(self) -> "Redis":
        """A client with connections of its own. Close it after use."""
        from redis import Redis

        from tareas.broker.redis_connections import new_pool

        return Redis.from_pool(new_pool(self.url))

    def ping(self) -> None:
        """Raises UnavailableError, with the cause, unless it would take a message now."""
        from redis import RedisError

        from tareas.broker import redis_faults

        if not _PINGS.acquire(timeout=_PING_TURN_SECS):
            raise UnavailableError(f"Cannot reach Redis at {self.label}: it does not answer in time.")
        try:
            with self.redis() as client:
                redis_faults.try_a_write(client)
        except (RedisError, OSError, ValueError) as error:
            raise redis_faults.explained(error, self.label) from error
        finally:
            _PINGS.release()

    def check_at_start(self, *, may_be_away: bool) -> None:
        """Raises ConfigError for a server that can never be the broker."""
        from tareas.broker.redis_faults import UnfitRedisError

        try:
            self.ping()
        except UnfitRedisError as error:
            raise ConfigError([str(error)]) from error
        except UnavailableError:
            if not may_be_away:
                raise

    def celery_app(self, name: str) -> "Celery":
        from celery import Celery
        from kombu.transport import TRANSPORT_ALIASES

        # These variables would override our settings, and any that are set belong to another Celery program.
        for variable in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
            os.environ.pop(f"CELERY_{variable}", None)
        TRANSPORT_ALIASES["tareas-redis"] = "tareas.broker.kombu_transport:RedisTransport"
        target = read_redis_url(self.url)
        host, port = target.hosts[0] if target.hosts else ("localhost", 0)
        # Beat replaces lost messages. Kombu's own record of them would only be one more thing to fail.
        options: dict[str, object] = {"ack_emulation": False}
        if target.master_name:
            options["health_check_interval"] = _SENTINEL_CHECK_SECS
        app = Celery(name, fixups=[])
        app.conf.update(
            # The transport connects by the whole URL, which it is given as the password.
            broker_url=f"redis://{f'[{host}]' if ':' in host else host}:{port}/{target.options.get('db', 0)}",
            broker_password=self.url,
            broker_transport="tareas-redis",
            broker_transport_options=options,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            broker_channel_error_retry=True,
            task_default_queue=DEFAULT_QUEUE,
            task_ignore_result=True,
            result_expires=None,
            accept_content=["json"],
            tareas_broker=self,
        )
        if self.private:
            # Kombu expires queues with Lua scripts, which the built-in broker does not run.
            app.conf.update(control_queue_expires=None, event_queue_expires=None)
        return app


def find_broker(settings: Settings) -> Broker:
    """The configured Redis, else the embedded broker of a running `tareas up`."""
    if settings.redis.url:
        return Broker(settings.redis.url)
    if up_is_running(settings.home) and (settings.home / EMBEDDED_URL).exists():
        return Broker(read_text(settings.home / EMBEDDED_URL).strip(), private=True)
    raise ConfigError(["There is no broker. Set TAREAS_REDIS_URL or [redis] url, or start `tareas up`."])
