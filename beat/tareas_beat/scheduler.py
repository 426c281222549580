"""The Celery beat scheduler. Each tick does what is due, then sleeps until something else is."""

import logging
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from celery import beat

from tareas.errors import TareasError, UnavailableError
from tareas.operations.context import Actor, Context
from tareas.service.logs import ErrorLog, Event
from tareas.store import agenda
from tareas_beat import deadlines, recovery, startup
from tareas_beat.chat_listeners import ChatListeners
from tareas_beat.chat_services import ChatServices
from tareas_beat.config_follower import ConfigFollower
from tareas_beat.delivery_sender import DeliverySender
from tareas_beat.firing import Firer
from tareas_beat.heartbeat import Heartbeat
from tareas_beat.model_lines import ModelLines
from tareas_beat.pruner import Pruner
from tareas_beat.publisher import Publisher
from tareas_beat.republisher import Republisher
from tareas_beat.trouble_watch import TroubleWatch

log = logging.getLogger(__name__)

# Work that stays due is in another beat's hands, or keeps failing. Neither must make this one spin.
_CONTENDED_SECS = 0.02
_AFTER_FAULT_SECS = 1.0


class SqlScheduler(beat.Scheduler):  # type: ignore[misc]
    _ctx: Context | None = None
    _ticking = False

    def setup_schedule(self) -> None:
        self._ctx = ctx = Context.connect(self.app.conf.tareas_config, Actor(socket.gethostname(), "beat"))
        self._config = ConfigFollower(ctx)
        self._errors = ErrorLog(log)
        self._changes = agenda.Changes(ctx.db)
        self._publisher = Publisher(self.app, self.app.conf.tareas_broker)
        self._republisher = Republisher(ctx, self._publisher)
        self._firer = Firer(ctx, self._publisher)
        self._chats = ChatServices()
        self._sender = DeliverySender(ctx, self._chats)
        self._listeners = ChatListeners(ctx, self._chats)
        self._heartbeat = Heartbeat(ctx)
        self._watch = TroubleWatch(ctx, self._sender)
        self._chores = (self._republisher, ModelLines(ctx, self._publisher), self._watch, Pruner(ctx))
        self._grace = recovery.Grace(ctx.settings.worker.lease_secs)
        self._opened = False
        self._full_look_at = 0.0

    @property
    def info(self) -> str:
        return "    . db -> scheduled_tasks"

    def tick(self, *_: Any, **__: Any) -> float:
        """Sleeps by itself, since Celery's sleep cannot be cut short by a change."""
        assert self._ctx
        self._ticking = True
        try:
            if pause := self._work(self._ctx):
                self._config.wait(self._changes, pause)
        except Exception as error:
            self._errors.report(error)
            time.sleep(_AFTER_FAULT_SECS)
            if isinstance(error, UnavailableError):
                self._watch.database_failed(error)
                self._grace.after_outage()
                self._full_look_at = 0.0
        finally:
            self._ticking = False
        return 0

    def close(self) -> None:
        # Celery's signal handler calls this in the middle of a tick, and again once that has unwound.
        if self._ticking or self._ctx is None:
            return
        ctx, self._ctx = self._ctx, None
        self._listeners.close()
        self._sender.close()
        with suppress(TareasError):
            self._heartbeat.withdraw()
        self._changes.close()
        ctx.close()

    def _work(self, ctx: Context) -> float:
        """Returns the seconds until there is more to do."""
        if not self._opened:
            startup.open_for_work(ctx)
            self._heartbeat.announce(None, None)
            self._opened = True
            log.info("Beat is ready.", extra={"event": Event.READY})
        if self._try(self._config.follow):
            self._full_look_at = 0.0
        self._listeners.follow()
        began = time.monotonic()
        if full_look := began >= self._full_look_at:
            self._full_look_at = began + ctx.settings.scheduler.tick_interval_secs
            self._firer.set_aside.clear()
        with ctx.db.read() as tx:
            due = agenda.read(tx, self._firer.set_aside, self._sender.busy_channels())
            now, read_at = tx.now, time.monotonic()
        if self._grace.watch_clock(now, began, read_at):
            # This beat's last announcement has lapsed with the leases.
            self._full_look_at = 0.0
        if full_look:
            # Every job counts as due: the agenda has only each job's earliest time, which may be unreadable.
            due = agenda.Agenda._make(now for _ in due)
        if not ctx.settings.scheduler.enabled:
            due = due._replace(fire=None)
        if self._grace.lasts:
            due = due._replace(lease=None)

        # Runs that are over must end before firing, or the overlap rule would skip a slot for them.
        jobs: list[tuple[datetime | None, Callable[[], bool]]] = [
            (due.lease, lambda: recovery.recover_lapsed(ctx, self._errors)),
            (due.approval, lambda: deadlines.remind_and_expire(ctx, self._errors)),
            (due.overdue, lambda: deadlines.alert_overdue(ctx, self._errors)),
            (due.publish, self._republisher.publish_ready),
            (due.fire, lambda: self._firer.fire(now)),
            (due.delivery, self._sender.dispatch),
        ]
        progress = [self._try(job) for at, job in jobs if at and at <= now]
        if full_look or time.monotonic() >= self._watch.next_at:
            self._publisher.probe()
        self._heartbeat.announce(self._firer.warning, self._publisher.problem, always=full_look)
        if full_look:
            self._heartbeat.ping()
        for chore in self._chores:
            if time.monotonic() >= chore.next_at:
                self._try(chore.run)
        if any(progress):
            return 0
        if progress:
            return _CONTENDED_SECS
        times = [read_at + (at - now).total_seconds() for at in due if at]
        times += [chore.next_at for chore in self._chores]
        return max(0, min(self._full_look_at, *times) - time.monotonic())

    def _try(self, job: Callable[[], bool | None]) -> bool:
        """A fault in one job leaves the others working."""
        try:
            return bool(job())
        except UnavailableError:
            raise
        except Exception as error:
            self._errors.report(error)
            return False
