"""The life of a worker: starting, taking runs, draining and leaving."""

import logging
import os
import socket
import threading
import time
import uuid
from contextlib import closing, suppress
from dataclasses import replace
from datetime import timedelta

from tareas.build import Build
from tareas.config.live import LiveSettings, in_force
from tareas.errors import TareasError, UnavailableError
from tareas.operations.context import Actor, Context
from tareas.service.known_secrets import mask_for
from tareas.service.logs import current_run
from tareas.store.upkeep import processes
from tareas_workers import claim, model, work
from tareas_workers.drain import Drain
from tareas_workers.lease_renewer import ANNOUNCE_SECS, LeaseRenewer
from tareas_workers.runs.slots import Slots
from tareas_workers.wait_queue_poller import Send, WaitQueuePoller
from tareas_workers.workspace import given_files

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, config: LiveSettings, send: Send) -> None:
        self._config, self._settings, self._send = config, config.in_force, send
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        patience = timedelta(seconds=3 * ANNOUNCE_SECS)
        self._presence = processes.Presence(str(uuid.uuid4()), "worker", self._name, patience)
        self._mask = mask_for(config)
        self._drain, self._build = Drain(), Build()
        self._slots = Slots(self._name, self._settings.worker.concurrency)
        self._parts: tuple[LeaseRenewer, WaitQueuePoller] | None = None
        self._starting = threading.Lock()

    def prepare(self, queues: tuple[str, ...], slots: int, *, forks: bool) -> None:
        self._presence = replace(self._presence, queues=queues)
        self._slots = Slots(self._name, slots, forks=forks)
        given_files.sweep(self._settings.home)
        model.warm(self._settings.agent.model)

    def ready(self) -> None:
        # A database connection must not cross a fork, so the parent of a prefork pool opens none.
        if not self._slots.forks:
            self._started()[0].announce()

    def forked(self) -> None:
        self._started()

    def drain(self, *, gently: bool) -> None:
        grace_secs = self._settings.worker.grace_secs if gently else 0
        self._drain.begin(grace_secs)
        log.info("Worker is stopping. A step under way has %g s to finish.", grace_secs)

    def leave(self) -> None:
        if self._parts:
            self._parts[0].stop()
        with suppress(TareasError), closing(self._connect()) as ctx, ctx.db.write() as tx:
            processes.withdraw(tx, self._presence.id)

    def run(self, run_id: str) -> str:
        """Returns what became of the run, for Flower."""
        (renewer, poller), logged_as = self._started(), current_run.set(run_id)
        try:
            return self._run(renewer, run_id)
        finally:
            self._slots.give_back()
            if not self._drain.begun:
                (poller.look if self._slots.forks else poller.call)()
            current_run.reset(logged_as)

    def _run(self, renewer: LeaseRenewer, run_id: str) -> str:
        # A message that is dropped here is not lost: beat publishes the run again.
        while not self._drain.begun:
            try:
                if self._build.is_replaced:
                    raise UnavailableError(work.REPLACED)
                renewer.open()
                attempt = claim.claim(renewer.ctx, run_id, self._slots, self._drain)
            except UnavailableError as error:
                self._slots.give_back()
                renewer.errors.report(error)
                time.sleep(1)
                continue
            except Exception as error:
                if self._build.look():
                    continue
                log.exception("The run cannot be claimed.")
                claim.give_up(renewer.ctx, run_id, error)
                return "failed"
            if attempt is None:
                return "not started: it is over, taken, or waits its turn"
            with renewer.renewing(attempt):
                return work.work(attempt, self._mask, self._slots, self._build)
        return "left for another worker"

    def _started(self) -> tuple[LeaseRenewer, WaitQueuePoller]:
        with self._starting:
            if self._parts is None:
                ctx = self._connect()
                poller = WaitQueuePoller(ctx, self._slots, self._presence.queues, self._send)
                self._parts = LeaseRenewer(ctx, self._presence, self._drain, poller, self._build), poller
            return self._parts

    def _connect(self) -> Context:
        connections = in_force(self._config).worker.connections
        return Context.connect(self._config, Actor(self._name, "worker"), connections)
