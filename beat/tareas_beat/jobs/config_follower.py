"""Keeps the stored tasks in step with a config file that changes while beat runs."""

import logging
import time
from dataclasses import replace

from tareas.config import Settings
from tareas.config.live import LiveSettings
from tareas.config.tasks import listed
from tareas.operations.config.reload_holds import WAY_OUT
from tareas.operations.context import Context
from tareas.store.tasks import config_tasks
from tareas.store.upkeep.agenda import Changes
from tareas_beat import startup

log = logging.getLogger(__name__)

_LOOK_SECS = 1.0


class ConfigFollower:
    """It acts only when its own file changes, so beats with different files do not undo each other."""

    def __init__(self, ctx: Context) -> None:
        assert isinstance(ctx.config, LiveSettings)
        self._ctx, self._config = ctx, ctx.config
        self._synced_digest = self._tried_digest = self._config.in_force.config_digest
        self._may_hold = False
        self._followed = self._state()
        self._retry_at = 0.0

    def follow(self) -> bool:
        """True if the settings, or what there is to say of the file, changed since the last call."""
        settings = self._config.current()
        digest = settings.config_digest
        if digest != self._synced_digest and (
            digest != self._tried_digest or time.monotonic() >= self._retry_at
        ):
            self._synced_digest, self._tried_digest = None, digest
            self._retry_at = time.monotonic() + _LOOK_SECS
            self._sync(settings)
        if self._may_hold:
            self._report_holds()
        before, self._followed = self._followed, self._state()
        return before != self._followed

    def wait(self, changes: Changes, seconds: float) -> None:
        """Sleep until the database or the config file changes, or `seconds` have passed."""
        end = time.monotonic() + seconds
        while not changes.wait(max(0, min(_LOOK_SECS, end - time.monotonic()))):
            self._config.current()
            if time.monotonic() >= end or self._state() != self._followed:
                return

    def _state(self) -> tuple[str | None, ...]:
        config = self._config
        return config.in_force.config_digest, config.fault, config.restart_needed

    def _sync(self, settings: Settings) -> None:
        ctx, syncs = replace(self._ctx, config=settings), settings.scheduler.sync_on_start
        self._config.tasks_fault = startup.sync_tasks(ctx, reload=True) if syncs else None
        self._may_hold = syncs and not self._config.tasks_fault
        self._synced_digest = settings.config_digest

    def _report_holds(self) -> None:
        """Report the tasks that a reload has paused.

        It is repeated, since a `tareas sync` elsewhere may release them.
        """
        with self._ctx.db.read() as tx:
            names = [*config_tasks.held(tx).values()]
        fault = f"A reload of the config file has paused {listed(names)}. {WAY_OUT}" if names else None
        if fault and fault != self._config.tasks_fault:
            log.warning("%s", fault)
        self._config.tasks_fault, self._may_hold = fault, bool(names)
