"""One thread for each process that renews its leases, and stops a run that is no longer its own."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial

from tareas.build import Build
from tareas.config.home import host_id
from tareas.operations.config.state import config_state
from tareas.operations.context import Context
from tareas.service.logs import ErrorLog
from tareas.store.runs import runs
from tareas.store.upkeep import processes
from tareas_workers.drain import Drain
from tareas_workers.runs.attempt import Attempt
from tareas_workers.terminal import clock
from tareas_workers.wait_queue_poller import WaitQueuePoller
from tareas_workers.workspace.left_folders import LeftFolders
from tareas_workers.workspace.sweep import sweep_soon

log = logging.getLogger(__name__)

ANNOUNCE_SECS = 5
# This is how soon a cancelled run's command is ended.
_LOOK_SECS = 0.5


class LeaseRenewer:
    def __init__(
        self, ctx: Context, presence: processes.Presence, drain: Drain, poller: WaitQueuePoller, build: Build
    ) -> None:
        self.ctx, self._presence, self._drain, self._poller = ctx, presence, drain, poller
        self._build, self._left_folders = build, LeftFolders()
        self.errors = ErrorLog(log)
        self._attempts: dict[runs.Attempt, Attempt] = {}
        self._migrated = False
        self._migrating = threading.Lock()
        self._stopping = threading.Event()
        self._renew_at = self._announce_at = 0.0
        self._thread = threading.Thread(target=self._keep, name="lease-renewer", daemon=True)
        self._thread.start()

    def open(self) -> None:
        """Put off until it works, so that a worker can start while the database is down."""
        with self._migrating:
            if not self._migrated:
                self.ctx.migrate()
                self._migrated = True

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(ANNOUNCE_SECS)
        self.ctx.close()

    @contextmanager
    def renewing(self, attempt: Attempt) -> Iterator[None]:
        key = (attempt.run.id, attempt.run.attempt)
        self._attempts[key] = attempt
        try:
            yield
        finally:
            del self._attempts[key]

    def announce(self) -> None:
        self._announce_at = clock() + ANNOUNCE_SECS
        try:
            self.open()
            agent = self.ctx.settings.agent
            presence = replace(
                self._presence,
                host=host_id(self.ctx.settings),
                model=agent.model,
                max_daily_tokens=agent.max_daily_tokens,
                max_daily_cost=agent.max_daily_cost,
                config_troubles=config_state(self.ctx).sentences,
                warning=self._left_folders.warning,
                outdated=self._build.is_replaced,
            )
            with self.ctx.db.write(urgent=True) as tx:
                processes.announce(tx, presence)
        except Exception as error:
            self.errors.report(error)

    def _keep(self) -> None:
        settings = self.ctx.settings
        lease_secs = settings.worker.lease_secs
        while not self._stopping.wait(min(_LOOK_SECS, lease_secs / 6)):
            attempts = self._attempts.copy()
            if self._drain.grace_is_over:
                for attempt in attempts.values():
                    attempt.lease.stop()
            try:
                if attempts:
                    self._renew(attempts, lease_secs)
                    self._stop_taken(attempts)
            except Exception as error:
                self.errors.report(error)
            if (latest := self.ctx.settings) is not settings or clock() >= self._announce_at:
                settings = latest
                self.announce()
                if self._migrated and not self._drain.begun:
                    self._poller.look_soon()
                    sweep_soon(self.ctx, self._build.look, partial(self._left_folders.sweep, self.ctx))

    def _renew(self, attempts: dict[runs.Attempt, Attempt], lease_secs: float) -> None:
        # Read before the database's clock, so that the local lease always lapses before the stored one.
        asked_at = clock()
        if asked_at < self._renew_at:
            return
        with self.ctx.db.write(urgent=True) as tx:
            renewed = runs.renew(tx, list(attempts), timedelta(seconds=lease_secs))
        for key in renewed:
            attempts[key].lease.extend(asked_at + lease_secs)
        self._renew_at = asked_at + lease_secs / 4

    def _stop_taken(self, attempts: dict[runs.Attempt, Attempt]) -> None:
        with self.ctx.db.read(urgent=True) as tx:
            ours = runs.still_held(tx, list(attempts))
        for key in attempts.keys() - ours:
            attempts[key].lease.stop()
