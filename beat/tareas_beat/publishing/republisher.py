"""Publishes the runs that were queued outside a firing, and again those whose message was lost.

A queue is first in, first out, and each message carries the time it was published. A run that is still
unclaimed although it is older than the queue's oldest message has therefore lost its own. A backlog that
is only slow never looks like that.
"""

import json
import logging
import time
from contextlib import suppress
from datetime import datetime, timedelta

from tareas.operations.context import Context
from tareas.store.runs import outbox
from tareas.text import counted
from tareas_beat.publishing.celery_messages import STAMP
from tareas_beat.publishing.publisher import BrokerDownError, Publisher

log = logging.getLogger(__name__)

BATCH = 1000
_LOOK_SECS = 2
# Time for a message to reach the broker after its commit, and for two beats to overtake each other.
_IN_FLIGHT = timedelta(seconds=1)
_OVERTAKING = timedelta(seconds=5)


class Republisher:
    def __init__(self, ctx: Context, publisher: Publisher) -> None:
        self._ctx, self._publisher = ctx, publisher
        self.next_at = 0.0
        # For each queue, the time before which every message has left it. It is used at the next check, so
        # that a worker has time to claim the run of a message that it has just taken.
        self._gone_before: dict[str, datetime] = {}

    def publish_ready(self) -> bool:
        with self._ctx.db.write() as tx:
            outgoing = outbox.take_ready(tx, BATCH)
        self._publisher.publish(outgoing, tx.now)
        return bool(outgoing)

    def run(self) -> None:
        suspected, self._gone_before = self._gone_before, {}
        try:
            with self._ctx.db.read() as tx:
                unclaimed = outbox.oldest_published(tx)
            with suppress(BrokerDownError):
                for queue, oldest in unclaimed.items():
                    before = self._no_message_before(queue, oldest, tx.now)
                    if before and queue in suspected and oldest < min(before, suspected[queue]):
                        self._republish(queue, min(before, suspected[queue]), tx.now)
                    elif before:
                        self._gone_before[queue] = before
        finally:
            self.next_at = time.monotonic() + _LOOK_SECS

    def _no_message_before(self, queue: str, oldest: datetime, now: datetime) -> datetime | None:
        message = self._publisher.oldest_message(queue)
        if message is None:
            # A stamp from the future means that the clock was set back.
            return oldest + _OVERTAKING if oldest > now + _IN_FLIGHT else now - _IN_FLIGHT
        try:
            before = datetime.fromisoformat(json.loads(message)["headers"][STAMP]) - _OVERTAKING
            # A stamp in the future means that the clock was set back, so the order of the stamps cannot be
            # trusted.
            return before if before < now else None
        except (ValueError, KeyError, TypeError):
            return None

    def _republish(self, queue: str, before: datetime, now: datetime) -> None:
        count = 0
        while True:
            with self._ctx.db.write() as tx:
                lost = outbox.take_published_before(tx, queue, before, BATCH)
            self._publisher.publish(lost, tx.now)
            count += len(lost)
            if len(lost) < BATCH or before > now:
                break
        if count and not self._publisher.problem:
            log.warning("Published %s again, having found no message on the broker.", counted(count, "run"))
