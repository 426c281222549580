"""Sends requests to a two-way channel, and edits their message as they change."""

import hashlib
from typing import Any

from tareas.channels.chat.buttons import Meaning
from tareas.channels.chat.interface import Block, Post, Service
from tareas.operations.context import Context
from tareas.operations.notices.request_posts import Requests
from tareas.store.approvals import approvals
from tareas.store.deliveries import deliveries
from tareas.store.deliveries.deliveries import StoredDelivery
from tareas.store.engine.database import Transaction
from tareas.store.tasks import tasks
from tareas.text.masking import Mask
from tareas_beat.delivery.delivery_content import link_to


class ChatSender:
    def __init__(self, ctx: Context, mask: Mask, service: Service, delivery: StoredDelivery) -> None:
        self._ctx, self._mask, self._service, self._delivery = ctx, mask, service, delivery

    def send(self) -> dict[str, Any]:
        """Returns what to store of it."""
        delivery = self._delivery
        with self._ctx.db.read() as tx:
            post = self._post(tx)
        place = delivery.sent_as or self._service.send(post, delivery.to)
        if delivery.sent_as and _digest(post) != delivery.shown:
            self._service.edit(place, post)
        return {**deliveries.columns_of(place), "shown": _digest(post)}

    def is_outdated(self, tx: Transaction, shown: str) -> bool:
        """Whether a request changed while its message was on the way. The lock holds back later ones."""
        batch = approvals.shown_with(tx, self._delivery.message.approval_id)
        if batch:
            tasks.lock(tx, batch[0].task_id)
        return bool(batch) and _digest(self._post(tx)) != shown

    def _post(self, tx: Transaction) -> Post:
        delivery, settings, mask = self._delivery, self._ctx.settings, self._mask
        message = delivery.message
        if not (batch := approvals.shown_with(tx, message.approval_id)):
            return Post(mask(message.title), (Block("This request is no longer kept."),))
        task = tasks.get(tx, batch[0].task_id)
        return Requests(
            self._service,
            batch,
            mask(message.title),
            link_to(settings, message.path),
            task.timezone if task else settings.timezone,
            mask,
            lambda action, number: Meaning(delivery.id, action, number).data(delivery.secret or ""),
        ).post()


def _digest(post: Post) -> str:
    return hashlib.sha256(repr(post).encode()).hexdigest()[:32]
