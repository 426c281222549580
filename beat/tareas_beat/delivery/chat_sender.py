"""Sends requests to a two-way channel, and edits their message as they change."""

import hashlib
from typing import Any

from tareas.channels.chat.buttons import Meaning
from tareas.channels.chat.interface import Block, ChatError, Post, Service
from tareas.channels.content.message import Progress
from tareas.operations.context import Context
from tareas.operations.notices.request_posts import Requests
from tareas.store.approvals import approvals
from tareas.store.deliveries import deliveries
from tareas.store.deliveries.deliveries import StoredDelivery
from tareas.store.engine.database import Transaction
from tareas.store.runs import diffs
from tareas.store.tasks import tasks
from tareas.text.masking import Mask
from tareas_beat.delivery.delivery_content import link_to


class ChatSender:
    def __init__(self, ctx: Context, mask: Mask, service: Service, delivery: StoredDelivery) -> None:
        self._ctx, self._mask, self._service, self._delivery = ctx, mask, service, delivery

    def send(self, progress: Progress) -> dict[str, Any]:
        """Returns what to store of it."""
        delivery = self._delivery
        with self._ctx.db.read() as tx:
            requests = self._requests(tx)
        for name, data in requests.files().items() if requests and not delivery.sent_as else ():
            progress.save()
            try:
                self._service.send_file(name, data, delivery.to)
                progress.marks[name] = ""
            except ChatError as error:
                if error.retry_after:
                    raise
                # The request still goes out, with no button to approve it.
                progress.refuse(name, str(error))
        post = self._post(requests)
        place = delivery.sent_as or self._service.send(post, delivery.to)
        if delivery.sent_as and _digest(post) != delivery.shown:
            self._service.edit(place, post)
        return {**deliveries.columns_of(place), "shown": _digest(post)}

    def is_outdated(self, tx: Transaction, shown: str) -> bool:
        """Whether a request changed while its message was on the way. The lock holds back later ones."""
        batch = approvals.shown_with(tx, self._delivery.message.approval_id)
        if batch:
            tasks.lock(tx, batch[0].task_id)
        return bool(batch) and _digest(self._post(self._requests(tx))) != shown

    def _post(self, requests: Requests | None) -> Post:
        title = self._mask(self._delivery.message.title)
        return requests.post() if requests else Post(title, (Block("This request is no longer kept."),))

    def _requests(self, tx: Transaction) -> Requests | None:
        delivery, settings, mask = self._delivery, self._ctx.settings, self._mask
        message = delivery.message
        if not (batch := approvals.shown_with(tx, message.approval_id)):
            return None
        task = tasks.get(tx, batch[0].task_id)
        return Requests(
            self._service,
            batch,
            mask(message.title),
            link_to(settings, message.path),
            task.timezone if task else settings.timezone,
            mask,
            lambda action, number: Meaning(delivery.id, action, number).data(delivery.secret or ""),
            diffs.of_requests(tx, batch),
            delivery.progress,
        )


def _digest(post: Post) -> str:
    return hashlib.sha256(repr(post).encode()).hexdigest()[:32]
