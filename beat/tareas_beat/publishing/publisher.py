"""Puts run ids on the broker. A failure here loses nothing: the republisher finds what is missing."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import cast

from celery import Celery
from redis import Redis, ResponseError

from tareas.broker import redis_faults
from tareas.broker.settings import Broker
from tareas.errors import TareasError
from tareas.service.logs import ErrorLog
from tareas.store.runs.outbox import Outgoing
from tareas_beat.publishing.celery_messages import MessageTemplate

log = logging.getLogger(__name__)

# Each try at a frozen Redis costs a socket timeout, during which nothing fires.
_REST_SECS = 2


class BrokerDownError(TareasError):
    pass


class Publisher:
    def __init__(self, app: Celery, broker: Broker) -> None:
        self.broker = broker
        # Why the last publish or probe failed. A read that works leaves it, since a full Redis allows those.
        self.problem: str | None = None
        self._redis = broker.redis()
        self._rest_until, self._rest_cause = 0.0, ""
        self._errors = ErrorLog(log)
        self._template = MessageTemplate(app)

    def publish(self, outgoing: Sequence[Outgoing], stamp: datetime) -> None:
        queues = defaultdict(list)
        for run in outgoing:
            queues[run.queue].append(run)
        if queues:
            with suppress(BrokerDownError), self._client(writing=True) as client:
                pipeline = client.pipeline(transaction=False)
                for queue, runs in queues.items():
                    pipeline.lpush(queue, *self._template.fill(queue, runs, stamp))
                for answer in pipeline.execute(raise_on_error=False):
                    if isinstance(answer, Exception):
                        raise answer

    def probe(self) -> None:
        """Tries a write that stores nothing, and updates `problem`. A frozen Redis costs a socket timeout."""
        self._rest_until = 0.0
        with suppress(BrokerDownError), self._client(writing=True) as client:
            redis_faults.try_a_write(client)

    def oldest_message(self, queue: str) -> bytes | None:
        """The message that a worker would take next. Raises BrokerDownError."""
        with self._client(writing=False) as client:
            return cast(bytes | None, client.lindex(queue, -1))

    @contextmanager
    def _client(self, *, writing: bool) -> Iterator[Redis]:
        if time.monotonic() < self._rest_until:
            raise self._down(self._rest_cause, writing=writing)
        try:
            yield self._redis
        except Exception as error:
            # The next connection may find another server behind the same name.
            self._redis.connection_pool.disconnect()
            cause = str(redis_faults.explained(error, self.broker.label))
            if not isinstance(error, ResponseError):
                self._rest_until, self._rest_cause = time.monotonic() + _REST_SECS, cause
            raise self._down(cause, writing=writing) from error
        if writing:
            self.problem = None
        if self.problem is None:
            self._errors.over("The broker is back.")

    def _down(self, cause: str, *, writing: bool) -> BrokerDownError:
        if writing:
            self.problem = cause
        down = BrokerDownError(f"Runs wait for the broker. {cause}")
        self._errors.report(down)
        return down
