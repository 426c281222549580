"""Publishes the runs that wait for a model: one as a probe while it is down, and all once it answers."""

import math
import time
from datetime import timedelta

from tareas.operations.context import Context
from tareas.store.engine.database import Transaction
from tareas.store.ledger import models
from tareas.store.runs import outbox
from tareas.store.runs.outbox import FOR_MODEL
from tareas_beat.publishing.publisher import Publisher

_BUSY_LOOK_SECS, _LOOK_SECS, _IDLE_LOOK_SECS = 0.1, 0.5, 2.0
# A queue is first in, first out, so whatever else falls due waits behind these.
_MOST_ON_THEIR_WAY = 50
# Runs for a queue that nobody serves must not hold up the rest of their wait queue.
_STUCK_AFTER = timedelta(seconds=10)
# Workers read the config file for themselves.
_WORKERS_FOLLOW_SECS = 3.0
# As many as one statement can name.
_ALL = 30_000


class ModelWaitQueues:
    def __init__(self, ctx: Context, publisher: Publisher) -> None:
        self._ctx, self._publisher = ctx, publisher
        self.next_at = 0.0
        self._defaults = self._default_models()
        self._release_at = math.inf

    def run(self) -> None:
        self.next_at = time.monotonic() + _IDLE_LOOK_SECS
        if (defaults := self._default_models()) != self._defaults:
            self._defaults, self._release_at = defaults, time.monotonic() + _WORKERS_FOLLOW_SECS
        # With another default model or fallback, a run may have no need to wait. If it has, it comes back.
        release = time.monotonic() >= self._release_at
        with self._ctx.db.read() as tx:
            counts = {
                wait_queue: _ALL if release else _to_publish(tx, wait_queue)
                for wait_queue in outbox.wait_queues(tx, FOR_MODEL)
            }
        for wait_queue, count in counts.items():
            if count > 0:
                with self._ctx.db.write() as tx:
                    outgoing = outbox.take_waiting(tx, wait_queue, count)
                self._publisher.publish(outgoing, tx.now)
        if release:
            self._release_at = math.inf
        if counts:
            self.next_at = time.monotonic() + (_BUSY_LOOK_SECS if max(counts.values()) > 1 else _LOOK_SECS)

    def _default_models(self) -> tuple[str | None, ...]:
        agent = self._ctx.settings.agent
        return agent.model, *agent.fallback_models


def _to_publish(tx: Transaction, wait_queue: str) -> int:
    known = [models.get(tx, name) for name in outbox.models_of(wait_queue)]
    if all(model.is_down(tx.now) for model in known):
        return int(any(model.may_be_probed(tx.now) for model in known))
    return _MOST_ON_THEIR_WAY - outbox.on_their_way(tx, wait_queue, tx.now - _STUCK_AFTER)
