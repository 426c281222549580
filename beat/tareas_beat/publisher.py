"""Puts run ids on the broker. A failure here loses nothing: the republisher finds what is missing."""

import json
import logging
import socket
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

from celery import Celery

from tareas.broker import RUN_TASK, Broker
from tareas.errors import TareasError
from tareas.logs import Trouble
from tareas.store.outbox import Outgoing

log = logging.getLogger(__name__)

STAMP = "tareas_published_at"
# Each try at a frozen Redis costs a socket timeout, during which nothing fires.
_REST_SECS = 2


class BrokerDownError(TareasError):
    pass


class Publisher:
    def __init__(self, app: Celery, broker: Broker) -> None:
        self._app, self.broker = app, broker
        self._connection: Any = None
        self._rest_until = 0.0
        self._trouble = Trouble(log)
        # Building a message through Celery for each run would cost several times more than sending it.
        sample = app.amqp.as_task_v2("", RUN_TASK, ignore_result=True, origin=f"beat@{socket.gethostname()}")
        self._headers = {name: value for name, value in sample.headers.items() if value is not None}
        self._after_arguments = json.dumps(sample.body[1:])[1:]

    def publish(self, outgoing: Sequence[Outgoing], stamp: datetime) -> None:
        if not outgoing:
            return
        common = self._headers | {STAMP: stamp.isoformat()}
        with suppress(BrokerDownError), self._channel() as channel:
            producer = self._app.amqp.Producer(channel, auto_declare=False)
            with producer.batch(max_size=len(outgoing)):
                for run_id, task_name, queue in outgoing:
                    # A fresh id each time, or revoking one message would block the run for good.
                    message_id = str(uuid.uuid4())
                    producer.publish(
                        f'[["{run_id}"], {self._after_arguments}',
                        routing_key=queue,
                        headers=common | {"id": message_id, "argsrepr": repr((run_id, task_name))},
                        content_type="application/json",
                        correlation_id=message_id,
                    )

    def oldest_message(self, queue: str) -> bytes | None:
        """The message that a worker would take next. Raises BrokerDownError."""
        with self._channel() as channel:
            if not self.broker.folder:
                with channel.conn_or_acquire() as client:
                    message: bytes | None = client.lindex(queue, -1)
                    return message
            # The filesystem transport hands out messages in the order of their file names.
            for path in sorted((self.broker.folder / "messages").iterdir()):
                if path.name.partition(".")[2] == f"{queue}.msg":
                    with suppress(FileNotFoundError):
                        return path.read_bytes()
            return None

    @contextmanager
    def _channel(self) -> Iterator[Any]:
        if time.monotonic() < self._rest_until:
            raise BrokerDownError
        try:
            if self._connection is None:
                self._connection = self._app.connection_for_write()
                self._connection.ensure_connection(max_retries=0)
            yield self._connection.default_channel
        except Exception as error:
            self._drop()
            cause = error.__cause__ or error
            down = BrokerDownError(f"Cannot reach the broker {self.broker.label}, so runs wait: {cause}")
            self._trouble.report(down)
            raise down from error
        self._trouble.over("The broker is back.")

    def _drop(self) -> None:
        connection, self._connection = self._connection, None
        with suppress(Exception):
            connection.collect(socket_timeout=1)
        self._rest_until = time.monotonic() + _REST_SECS
