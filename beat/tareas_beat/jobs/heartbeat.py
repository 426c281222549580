"""Tells the database, and an outside monitor, that this beat is alive."""

import logging
import os
import socket
import threading
import urllib.request
import uuid
from datetime import timedelta

from tareas.build import Build
from tareas.errors import TareasError
from tareas.operations.config.state import config_state
from tareas.operations.context import Context
from tareas.operations.health import health
from tareas.service.known_secrets import mask_for
from tareas.service.logs import ErrorLog
from tareas.store.upkeep import processes

log = logging.getLogger(__name__)

_SHORTEST_PATIENCE_SECS = 3
_PING_TIMEOUT_SECS = 10


class Heartbeat:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._id = str(uuid.uuid4())
        self._build = Build()
        self._pinging: threading.Thread | None = None
        self._errors = ErrorLog(log)
        self._announced: processes.Presence | None = None

    def announce(
        self,
        warning: str | None,
        broker_trouble: str | None,
        failing_jobs: dict[str, str],
        *,
        always: bool = True,
    ) -> None:
        settings, mask = self._ctx.settings, mask_for(self._ctx.config)
        presence = processes.Presence(
            id=self._id,
            role="beat",
            name=f"{socket.gethostname()}:{os.getpid()}",
            patience=timedelta(
                seconds=max(3 * settings.scheduler.tick_interval_secs, _SHORTEST_PATIENCE_SECS)
            ),
            config_path=str(settings.config_path) if settings.config_digest else None,
            config_digest=settings.config_digest,
            warning=warning,
            broker_trouble=broker_trouble,
            config_troubles=(*config_state(self._ctx).sentences, *self._ctx.settings.unset_channels),
            failing_jobs={job: mask(cause) for job, cause in failing_jobs.items()},
            outdated=self._build.look() if always else self._build.is_replaced,
        )
        if always or presence != self._announced:
            with self._ctx.db.write() as tx:
                processes.announce(tx, presence)
            self._announced = presence

    def withdraw(self) -> None:
        with self._ctx.db.write() as tx:
            processes.withdraw(tx, self._id)

    def ping(self) -> None:
        """Only while health is good and a run could start. Silence is what raises the monitor's alarm."""
        url = self._ctx.settings.scheduler.heartbeat_url
        if not url or (self._pinging and self._pinging.is_alive()):
            return
        with self._ctx.db.read() as tx:
            if health.problems(health.troubles_in(self._ctx, tx)) or not processes.alive(tx, "worker"):
                return
        self._pinging = threading.Thread(target=self._get, args=(url,), name="heartbeat", daemon=True)
        self._pinging.start()

    def _get(self, url: str) -> None:
        try:
            urllib.request.urlopen(url, timeout=_PING_TIMEOUT_SECS).close()
        except Exception as error:
            self._errors.report(TareasError(f"The ping to heartbeat_url failed: {error}"))
