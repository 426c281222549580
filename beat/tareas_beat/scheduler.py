"""The Celery beat scheduler. Each tick does what is due, then sleeps until something else is."""

import logging
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, Protocol

from celery import beat

from tareas.errors import StatementError, TareasError, UnavailableError
from tareas.operations.context import Actor, Context
from tareas.operations.health import health
from tareas.service.logs import ErrorLog, Event
from tareas.store.engine.database import lock_wait
from tareas.store.upkeep import agenda
from tareas_beat import startup
from tareas_beat.delivery.chat_listeners import ChatListeners
from tareas_beat.delivery.chat_services import ChatServices
from tareas_beat.delivery.delivery_sender import DeliverySender
from tareas_beat.jobs import deadlines, recovery
from tareas_beat.jobs.config_follower import ConfigFollower
from tareas_beat.jobs.firing import Firer
from tareas_beat.jobs.heartbeat import Heartbeat
from tareas_beat.jobs.job import Job
from tareas_beat.jobs.pruner import Pruner
from tareas_beat.jobs.trouble_watch import TroubleWatch
from tareas_beat.publishing.model_wait_queues import ModelWaitQueues
from tareas_beat.publishing.publisher import Publisher
from tareas_beat.publishing.republisher import Republisher

log = logging.getLogger(__name__)

# The pause when work is still due after a tick, because another beat has it or it keeps failing.
_CONTENDED_SECS = 0.02
_AFTER_FAULT_SECS = 1.0
# Nothing fires while a job waits for a locked row, so the job gives up and is tried again.
_LOCK_WAIT_SECS = 0.2
# Long enough for another beat that starts at the same time to sync the config file.
_LOCK_WAIT_AT_START_SECS = 2.0


class Chore(Protocol):
    """A job that keeps its own time."""

    next_at: float

    def run(self) -> None: ...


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
        self._jobs: dict[str, Job] = {}
        self._firer = Firer(ctx, self._publisher, self._job(health.FIRING))
        self._chats = ChatServices()
        self._sender = DeliverySender(ctx, self._chats)
        self._listeners = ChatListeners(ctx, self._chats)
        self._heartbeat = Heartbeat(ctx)
        self._watch = TroubleWatch(ctx, self._sender)
        self._chores: dict[str, Chore] = {
            "search for lost runs": self._republisher,
            "release of runs that wait for a model": ModelWaitQueues(ctx, self._publisher),
            "watch for trouble": self._watch,
            "pruning": Pruner(ctx),
        }
        self._grace = recovery.Grace(ctx.settings.worker.lease_secs)
        self._opened = self._synced = False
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
        with suppress(TareasError), lock_wait(_LOCK_WAIT_SECS):
            self._heartbeat.withdraw()
        self._changes.close()
        ctx.close()

    def _work(self, ctx: Context) -> float:
        """Returns the seconds until there is more to do."""
        if not self._opened:
            ctx.migrate()
            with lock_wait(_LOCK_WAIT_AT_START_SECS):
                self._follow_config(ctx)
                self._announce(always=True)
            self._opened = True
            log.info("Beat is ready.", extra={"event": Event.READY})
        with lock_wait(_LOCK_WAIT_SECS):
            return self._do_what_is_due(ctx)

    def _do_what_is_due(self, ctx: Context) -> float:
        self._follow_config(ctx)
        self._job("listening to chats").run(self._listeners.follow)
        began = time.monotonic()
        if full_look := began >= self._full_look_at:
            self._full_look_at = began + ctx.settings.scheduler.tick_interval_secs
        if full_look or began >= self._firer.retry_at:
            self._firer.forget_faults()
        now, due = self._agenda(ctx)
        read_at = time.monotonic()
        if self._grace.watch_clock(now, began, read_at):
            # The clock has jumped, so this beat's heartbeat has lapsed too. Renew it in the next tick.
            self._full_look_at = 0.0
        if full_look or due is None:
            # Every job counts as due: the agenda has only each job's earliest time, which may be unreadable.
            due = agenda.Agenda._make(now for _ in agenda.Agenda._fields)
        if not ctx.settings.scheduler.enabled:
            due = due._replace(fire=None)
        if self._grace.lasts:
            due = due._replace(lease=None)

        # Runs that are over must end before firing, or the overlap rule would skip a slot for them.
        jobs: list[tuple[datetime | None, str, Callable[[Job], bool]]] = [
            (due.lease, "recovery of runs", partial(recovery.recover_lapsed, ctx)),
            (due.approval, "reminding and expiry", partial(deadlines.remind_and_expire, ctx)),
            (due.overdue, "check for overdue tasks", partial(deadlines.alert_overdue, ctx)),
            (due.publish, health.PUBLISHING, lambda _: self._republisher.publish_ready()),
            (due.fire, health.FIRING, lambda _: self._firer.fire(now)),
            (due.delivery, "sending of messages", lambda _: self._sender.dispatch()),
        ]
        progress = [
            self._job(name).run(partial(work, self._job(name))) for at, name, work in jobs if at and at <= now
        ]
        if full_look or time.monotonic() >= self._watch.next_at:
            self._publisher.probe()
        self._announce(always=full_look)
        if full_look:
            self._job("heartbeat").run(self._heartbeat.ping)
        for name, chore in self._chores.items():
            if time.monotonic() >= chore.next_at:
                self._job(name).run(chore.run)
        if any(progress):
            return 0
        if progress:
            return _CONTENDED_SECS
        times = [read_at + (at - now).total_seconds() for at in due if at]
        times += [chore.next_at for chore in self._chores.values()]
        return max(0, min(self._full_look_at, self._firer.retry_at, *times) - time.monotonic())

    def _job(self, name: str) -> Job:
        return self._jobs.get(name) or self._jobs.setdefault(name, Job(name))

    def _follow_config(self, ctx: Context) -> None:
        def follow() -> bool:
            if not self._synced:
                startup.open_for_work(ctx)
                self._synced = True
            return self._config.follow()

        if self._job("sync of the config file").run(follow):
            self._full_look_at = 0.0

    def _agenda(self, ctx: Context) -> tuple[datetime, agenda.Agenda | None]:
        """The time, and what is due unless one of the tables cannot be read."""
        try:
            with ctx.db.read() as tx:
                return tx.now, agenda.read(tx, self._firer.set_aside, self._sender.busy_channels())
        except StatementError as error:
            self._job("look at what is due").report(error)
            # Without an agenda, every job is tried in every tick.
            time.sleep(_LOCK_WAIT_SECS)
            with ctx.db.read() as tx:
                return tx.now, None

    def _announce(self, *, always: bool) -> None:
        failing = {name: fault for name, job in self._jobs.items() if (fault := job.lasting_fault)}
        news = self._firer.warning, self._publisher.problem, failing
        self._job("heartbeat").run(partial(self._heartbeat.announce, *news, always=always))
