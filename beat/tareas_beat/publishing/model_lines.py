"""Publishes the runs that wait for a model: one as a probe while it is down, and all once it answers."""

import math
import time
from datetime import timedelta

from tareas.operations.context import Context
from tareas.store.engine.database import Transaction
from tareas.store.ledger import models
from tareas.store.runs import outbox
from tareas.store.runs.outbox import MODEL_LINE
from tareas_beat.publishing.publisher import Publisher

_BUSY_LOOK_SECS, _LOOK_SECS, _IDLE_LOOK_SECS = 0.1, 0.5, 2.0
# A queue is first in, first out, so whatever else falls due waits behind these.
_MOST_ON_THEIR_WAY = 50
# Runs for a queue that nobody serves must not hold up the rest of their line.
_STUCK_AFTER = timedelta(seconds=10)
# Workers read the config file for themselves.
_WORKERS_FOLLOW_SECS = 3.0
# As many as one statement can name.
_WHOLE_LINE = 30_000


class ModelLines:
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
                line: _WHOLE_LINE if release else _to_publish(tx, line)
                for line in outbox.lines(tx, MODEL_LINE)
            }
        for line, count in counts.items():
            if count > 0:
                with self._ctx.db.write() as tx:
                    outgoing = outbox.take_from_line(tx, line, count)
                self._publisher.publish(outgoing, tx.now)
        if release:
            self._release_at = math.inf
        if counts:
            self.next_at = time.monotonic() + (_BUSY_LOOK_SECS if max(counts.values()) > 1 else _LOOK_SECS)

    def _default_models(self) -> tuple[str | None, ...]:
        agent = self._ctx.settings.agent
        return agent.model, *agent.fallback_models


def _to_publish(tx: Transaction, line: str) -> int:
    known = [models.get(tx, name) for name in outbox.models_of(line)]
    if all(model.is_down(tx.now) for model in known):
        return int(any(model.may_be_probed(tx.now) for model in known))
    return _MOST_ON_THEIR_WAY - outbox.on_their_way(tx, line, tx.now - _STUCK_AFTER)
