"""Sends deliveries, one at a time for each channel. In beat, so that alerts get out without a worker."""

import logging
import threading
import time
from datetime import timedelta

from tareas.errors import TareasError, UnavailableError
from tareas.operations.context import Context
from tareas.service.known_secrets import mask_for
from tareas.store import deliveries
from tareas.store.database import Transaction
from tareas.store.deliveries import Claimed
from tareas.text import quoted

log = logging.getLogger(__name__)

_MOST_THREADS = 16
_LEASE = timedelta(seconds=60)
_LONGEST_BACKOFF_SECS = 900
_GIVE_UP_AFTER = timedelta(days=1)
_CLOSING_SECS = 5


class DeliverySender:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._mask = mask_for(ctx.settings)
        self._busy: set[str] = set()
        self._threads: list[threading.Thread] = []

    def busy_channels(self) -> list[str]:
        return list(self._busy)

    def dispatch(self) -> bool:
        if len(self._busy) >= _MOST_THREADS:
            return False
        with self._ctx.db.write() as tx:
            delivery = deliveries.claim(tx, _LEASE, self.busy_channels())
            if delivery is None:
                return False
            if deliveries.is_moot(tx, delivery.message):
                deliveries.settle(tx, delivery, status="dropped", error="The approval was no longer pending.")
                return True
        self._busy.add(delivery.channel)
        thread = threading.Thread(target=self._deliver, args=(delivery,), name="delivery", daemon=True)
        thread.start()
        self._threads = [other for other in self._threads if other.is_alive()] + [thread]
        return True

    def close(self) -> None:
        """A message that is accepted but never marked so would be sent twice."""
        deadline = time.monotonic() + _CLOSING_SECS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _deliver(self, delivery: Claimed) -> None:
        try:
            self._send(delivery)
            fault = None
        except Exception as error:
            fault = self._mask(str(error) or type(error).__name__)
            log.warning("Channel %s did not accept a message: %s", quoted(delivery.channel), fault)
        self._busy.discard(delivery.channel)
        while True:
            try:
                with self._ctx.db.write() as tx:
                    return _settle(tx, delivery, fault)
            except UnavailableError:
                time.sleep(1)

    def _send(self, delivery: Claimed) -> None:
        from tareas.messages import channels

        settings, message = self._ctx.settings, delivery.message
        if delivery.channel not in settings.channels:
            raise TareasError(f"it is not in [channels] of {settings.config_path}. Add it and restart beat.")
        channels.send(
            settings.channels[delivery.channel],
            title=self._mask(message.title),
            body=self._mask(message.body),
            level=message.level,
            link=settings.web_url + message.path if message.path else None,
        )


def _settle(tx: Transaction, delivery: Claimed, fault: str | None) -> None:
    if fault is None:
        deliveries.settle(tx, delivery, status="sent", sent_at=tx.now, error=None)
    elif tx.now - delivery.created_at >= _GIVE_UP_AFTER:
        deliveries.settle(tx, delivery, status="failed", error=fault)
    else:
        backoff = timedelta(seconds=min(2 ** min(delivery.attempts - 1, 20), _LONGEST_BACKOFF_SECS))
        deliveries.settle(tx, delivery, not_before=tx.now + backoff, error=fault)
    tx.wake_beat()
