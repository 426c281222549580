"""Where the broker is, and the Celery settings that beat and workers share."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tareas.config import Settings
from tareas.config.running_up import up_is_running
from tareas.errors import ConfigError, UnavailableError
from tareas.task.definition import DEFAULT_QUEUE
from tareas.text.files import read_text
from tareas.text.masking import hide_password

if TYPE_CHECKING:
    from celery import Celery
    from redis import Redis

RUN_TASK = "tareas.run"
# `tareas up` writes its broker's URL into this file in the home.
EMBEDDED_URL = "broker.url"
FILESYSTEM = "filesystem://"
# Without these, a frozen Redis blocks its caller for good.
_TIMEOUTS: dict[str, Any] = {"socket_timeout": 3, "socket_connect_timeout": 3}


@dataclass(frozen=True)
class Broker:
    """A Redis URL (redis, rediss or unix), or `filesystem://` and a folder."""

    url: str

    @property
    def label(self) -> str:
        return hide_password(self.url)

    @property
    def folder(self) -> Path | None:
        return Path(self.url.removeprefix(FILESYSTEM)) if self.url.startswith(FILESYSTEM) else None

    def redis(self) -> "Redis":
        from redis import Redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        return Redis.from_url(self.url, retry=Retry(NoBackoff(), 0), **_TIMEOUTS)

    def ping(self) -> None:
        if self.folder:
            return
        from redis import RedisError

        try:
            with self.redis() as client:
                client.ping()
        except (RedisError, OSError, ValueError) as error:
            raise UnavailableError(f"Cannot reach Redis at {self.label}: {error}") from error

    def celery_app(self, name: str) -> "Celery":
        from celery import Celery

        # Celery lets these beat its settings, and they would belong to another program.
        for variable in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
            os.environ.pop(f"CELERY_{variable}", None)
        url, options = self._transport()
        app = Celery(name, fixups=[])
        app.conf.update(
            broker_url=url,
            broker_transport_options=options,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            broker_channel_error_retry=True,
            task_default_queue=DEFAULT_QUEUE,
            task_ignore_result=True,
            result_expires=None,
            accept_content=["json"],
        )
        return app

    def _transport(self) -> tuple[str, dict[str, Any]]:
        if self.folder:
            messages, control = str(self.folder / "messages"), str(self.folder / "control")
            folders = {"data_folder_in": messages, "data_folder_out": messages, "control_folder": control}
            # The host means nothing here, but Kombu warns at each connection that has none.
            return f"{FILESYSTEM}localhost", folders | {"polling_interval": 0.1}
        url = self.url
        if url.startswith("unix://"):
            url = "redis+socket://" + url.removeprefix("unix://").replace("?db=", "?virtual_host=")
        elif url.startswith("rediss://") and "ssl_cert_reqs=" not in url:
            # Kombu would otherwise accept any certificate.
            url += ("&" if "?" in url else "?") + "ssl_cert_reqs=required"
        return url, dict(_TIMEOUTS)


def find_broker(settings: Settings) -> Broker:
    """The configured Redis, else the embedded broker of a running `tareas up`."""
    if settings.redis.url:
        return Broker(settings.redis.url)
    if up_is_running(settings.home) and (settings.home / EMBEDDED_URL).exists():
        return Broker(read_text(settings.home / EMBEDDED_URL).strip())
    raise ConfigError(["There is no broker. Set TAREAS_REDIS_URL or [redis] url, or start `tareas up`."])
