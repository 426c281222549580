"""Celery's consumer, made quick to start and quick to find the broker again."""

import logging
import time
import warnings
from typing import Any

from celery.exceptions import CPendingDeprecationWarning
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown

from tareas.errors import UnavailableError
from tareas.service.logs import ErrorLog

log = logging.getLogger(__name__)


class RunConsumer(Consumer):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        # Workers agree through SQL, so they need not greet or watch each other.
        super().__init__(*arguments, **options | {"without_mingle": True, "without_gossip": True})
        self._errors = ErrorLog(log)
        # Celery warns that tasks should be cancelled when the broker is lost. A run under way does not need
        # the broker.
        warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)

    def connect(self) -> Any:
        connection = super().connect()
        # Kombu would put the messages of running runs back on a broker that is gone, and end the worker.
        connection.default_channel.do_restore = False
        return connection

    def ensure_connected(self, connection: Any) -> Any:
        """Celery's own pause between tries grows to half a minute.

        Consuming begins with a write, and Celery meets a refused one by starting over at once, without end.
        """
        while True:
            maybe_shutdown()
            try:
                self.app.conf.tareas_broker.ping()
                connection.ensure_connection(max_retries=0, reraise_as_library_errors=False)
            except (UnavailableError, *connection.connection_errors, *connection.channel_errors) as error:
                self._errors.report(UnavailableError(f"Waiting for the broker. {error}"))
                time.sleep(1)
            else:
                break
        self.first_connection_attempt = False
        return connection

    def loop_args(self) -> Any:
        """Celery calls this when consuming begins, which is the first sure sign that the broker is back."""
        self._errors.over("The broker is back.")
        return super().loop_args()
