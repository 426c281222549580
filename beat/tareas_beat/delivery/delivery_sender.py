"""Sends deliveries, one at a time for each channel. In beat, so that alerts get out without a worker."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from tareas.channels.apprise.sending import RejectedError
from tareas.channels.chat import sending
from tareas.channels.chat.interface import ChannelTable, ChatError, ChatLocation, RefusedError
from tareas.channels.content.message import UPLOAD_SECS, Content, Progress
from tareas.channels.content.quota import QuotaError
from tareas.errors import StatementError, TareasError, UnavailableError
from tareas.operations.context import Context
from tareas.operations.notices import notices, summaries
from tareas.operations.notices.notices import installation_channels
from tareas.records import Level
from tareas.service.known_secrets import mask_for
from tareas.service.logs import ErrorLog
from tareas.store.approvals import approvals
from tareas.store.deliveries import deliveries
from tareas.store.deliveries.deliveries import Message, StoredDelivery
from tareas.store.deliveries.delivery_order import PATIENCE
from tareas.store.engine.database import Transaction, lock_wait
from tareas.text import quoted
from tareas_beat.delivery.chat_sender import ChatSender
from tareas_beat.delivery.chat_services import ChatServices
from tareas_beat.delivery.delivery_content import content_of

log = logging.getLogger(__name__)

_MOST_THREADS = 16
_LEASE = timedelta(seconds=60)
_LEASE_WITH_FILES = _LEASE + timedelta(seconds=UPLOAD_SECS)
_LONGEST_BACKOFF_SECS = 900
_GIVE_UP_AFTER = timedelta(days=1)
_MOST_ATTEMPTS_WITH_EDITS = 100
_CLOSING_SECS = 5
_AFTER_REFUSAL = timedelta(seconds=5)
# A thread that waits for a locked row has one of the few connections, which beat's clock needs too.
_LOCK_WAIT_SECS = 0.1


class DeliverySender:
    def __init__(self, ctx: Context, services: ChatServices) -> None:
        self._ctx, self._services = ctx, services
        self._last_faults: dict[str, str | None] = {}
        self._errors = ErrorLog(log)
        self._busy: set[str] = set()
        self._threads: list[threading.Thread] = []

    def busy_channels(self) -> list[str]:
        return list(self._busy)

    def dispatch(self) -> bool:
        if len(self._busy) >= _MOST_THREADS:
            return False
        claimed = None
        try:
            with self._ctx.db.write() as tx:
                claimed = deliveries.claim(tx, _LEASE, self.busy_channels())
                if claimed is None:
                    return False
                if _is_moot(tx, claimed):
                    why = "The approval was no longer pending."
                    deliveries.settle(tx, claimed, status="dropped", error=why)
                    return True
                delivery = summaries.to_send(self._ctx, tx, claimed)
        except StatementError:
            if claimed:
                # Postpone it, or it would be claimed first again and block the rest, as when its summary's
                # row is locked.
                with self._ctx.db.write() as tx:
                    deliveries.postpone(tx, claimed.id, _AFTER_REFUSAL)
            raise
        if delivery:
            self._busy.add(delivery.channel)
            self._in_background(partial(self._deliver, delivery))
        return True

    def send_without_database(self, title: str, body: str, level: Level) -> None:
        """One attempt at each of the installation's channels, in the background."""
        mask = mask_for(self._ctx.config)
        content = content_of(self._ctx, mask, Message(title, body, level))

        def send(name: str) -> None:
            try:
                _send(self._services, _channel(self._ctx, name), content, None, Progress(), lambda _: None)
            except Exception as error:
                self._note(name, mask(str(error) or type(error).__name__))

        for name in installation_channels(self._ctx):
            self._in_background(partial(send, name))

    def close(self) -> None:
        """A message that is accepted but never marked so would be sent twice."""
        deadline = time.monotonic() + _CLOSING_SECS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _in_background(self, work: Callable[[], None]) -> None:
        thread = threading.Thread(target=work, name="delivery", daemon=True)
        thread.start()
        self._threads = [other for other in self._threads if other.is_alive()] + [thread]

    def _note(self, channel: str, fault: str | None) -> None:
        if fault and fault != self._last_faults.get(channel):
            log.warning("Channel %s did not accept a message: %s", quoted(channel), fault)
        self._last_faults[channel] = fault

    @lock_wait(_LOCK_WAIT_SECS)
    def _deliver(self, delivery: StoredDelivery) -> None:
        try:
            attempt = _Attempt(self._ctx, self._services, delivery)
            attempt.make()
            self._note(delivery.channel, attempt.fault or attempt.refusals)
        finally:
            self._busy.discard(delivery.channel)
        while True:
            try:
                with self._ctx.db.write() as tx:
                    attempt.record(tx)
                    return tx.wake_beat()
            except UnavailableError as error:
                self._errors.report(error)
                time.sleep(1)


class _Attempt:
    def __init__(self, ctx: Context, services: ChatServices, delivery: StoredDelivery) -> None:
        self._ctx, self._services, self._delivery = ctx, services, delivery
        self._mask = mask_for(ctx.config)
        self._progress = Progress(delivery.progress, self._save_progress)
        self._lease = _LEASE
        self._requests: ChatSender | None = None
        self._sent: dict[str, Any] = {}
        self._unsaved_parts: list[ChatLocation] = []
        self._retry_after: float | None = None
        self._rejected = self._given_up = False
        self.fault: str | None = None

    @property
    def refusals(self) -> str | None:
        return self._mask(self._progress.refusals) or None

    def make(self) -> None:
        marks_before = len(self._progress.marks)
        try:
            self._send()
        except Exception as error:
            self.fault = self._mask(str(error) or type(error).__name__)
            self._retry_after = error.retry_after if isinstance(error, ChatError) else None
            self._rejected = isinstance(error, RefusedError | RejectedError)
            self._given_up = isinstance(error, QuotaError)
            # Some parts got through, so the channel works and is only slow, as under a rate limit. Try again
            # soon.
            if len(self._progress.marks) > marks_before:
                self._retry_after = self._retry_after or 1

    def record(self, tx: Transaction) -> None:
        delivery, parts = self._delivery, list(self._unsaved_parts)
        if self._given_up:
            notices.results_withheld(tx, delivery.channel)
            deliveries.settle(tx, delivery, status="failed", error=self.fault)
        elif self.fault:
            _retry(tx, delivery, self.fault, self._retry_after, rejected=self._rejected)
        else:
            sent = deliveries.columns_of(parts.pop()) if parts else self._sent
            first = {} if delivery.sent_as else {"status": "sent", "sent_at": tx.now}
            again = self._requests and self._requests.is_outdated(tx, self._sent["shown"])
            rest: dict[str, Any] = {"error": self.refusals, "not_before": tx.now if again else None}
            # Each edit of a request's message needs to know which files went with it.
            rest |= {} if self._requests else {"progress": None}
            deliveries.settle(tx, delivery, **sent, **first, **rest)
        for place in parts:
            deliveries.add_part(tx, delivery, place)

    def _send(self) -> None:
        delivery = self._delivery
        if delivery.sent_as and delivery.channel not in self._ctx.settings.two_way_channels:
            return
        channel = _channel(self._ctx, delivery.channel)
        if delivery.message.approval_id and not isinstance(channel, str):
            self._requests = ChatSender(self._ctx, self._mask, self._services.of(channel), delivery)
            self._lease = _LEASE_WITH_FILES
            self._sent = self._requests.send(self._progress)
        else:
            content = content_of(self._ctx, self._mask, delivery.message)
            self._lease = _LEASE_WITH_FILES if content.files else _LEASE
            _send(self._services, channel, content, delivery.to, self._progress, self._unsaved_parts.append)

    def _save_progress(self) -> None:
        # While the database is away, the rest still goes out, and is recorded when it is back.
        with suppress(UnavailableError):
            with self._ctx.db.write() as tx:
                if not deliveries.settle(tx, self._delivery, not_before=tx.now + self._lease):
                    raise TareasError("another beat has taken the message over.")
                for place in self._unsaved_parts:
                    deliveries.add_part(tx, self._delivery, place)
            self._unsaved_parts.clear()


def _channel(ctx: Context, name: str) -> str | ChannelTable:
    settings = ctx.settings
    if name not in settings.channels:
        raise TareasError(f"it is not in [channels] of {settings.config_path}. Add it there.")
    return settings.channel(name)


def _send(
    services: ChatServices,
    channel: str | ChannelTable,
    content: Content,
    to: ChatLocation | None,
    progress: Progress,
    sent: Callable[[ChatLocation], None],
) -> None:
    if isinstance(channel, str):
        services.one_way(channel).send(content, progress)
    else:
        sending.send(services.of(channel), content, to, progress, sent)


def _is_moot(tx: Transaction, delivery: StoredDelivery) -> bool:
    if delivery.sent_as or not (approval_id := delivery.message.approval_id):
        return False
    return all(approval.status != "pending" for approval in approvals.shown_with(tx, approval_id))


def _retry(
    tx: Transaction, delivery: StoredDelivery, fault: str, after_secs: float | None, *, rejected: bool
) -> None:
    if delivery.sent_as and delivery.attempts >= _MOST_ATTEMPTS_WITH_EDITS:
        deliveries.settle(tx, delivery, error=fault)
    elif not delivery.sent_as and tx.now - delivery.created_at >= _GIVE_UP_AFTER:
        deliveries.settle(tx, delivery, status="failed", error=fault)
    else:
        backoff = after_secs or min(2 ** min(delivery.attempts - 1, 20), _LONGEST_BACKOFF_SECS)
        stuck = rejected and tx.now - delivery.created_at >= PATIENCE
        deliveries.settle(
            tx, delivery, not_before=tx.now + timedelta(seconds=backoff), error=fault, stuck=stuck
        )
