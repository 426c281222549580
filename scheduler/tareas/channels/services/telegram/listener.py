"""Polling for updates, and answering them."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from tareas.channels.chat.interface import ChatError, ChatLocation, Inbox, Post, Press
from tareas.channels.services.telegram.client import OUTAGE, Client, SecondPollerError, paces_of
from tareas.channels.services.telegram.formatting import sendable
from tareas.channels.services.telegram.updates import event_in, update_id_in

if TYPE_CHECKING:
    from telegram import User


log = logging.getLogger(__name__)

POLL_SECONDS = 25
# Longer than the half minute for which common clients back off before they poll again.
QUIET_SECONDS_AFTER_CONFLICT = 45.0
_LONGEST_ANSWER_DELAY = 5.0
_MOST_TOAST = 200


class StoppedError(Exception):
    pass


class Listener:
    def __init__(self, client: Client, inbox: Inbox, stop: threading.Event) -> None:
        self._client = client
        self._account = client.account
        self._inbox = inbox
        self._stop = stop
        self._offset: int | None = None
        self._answers: set[asyncio.Task[None]] = set()

    def run(self) -> None:
        from telegram import User

        found = self._request("getMe", dict)
        if not ("id" in found and "username" in found):
            raise ChatError(OUTAGE)
        me = User(found["id"], "", is_bot=True, username=found["username"])
        # Two pollers take turns to succeed, so after a conflict only a long quiet shows that it is over.
        trusted_at = time.monotonic() + (QUIET_SECONDS_AFTER_CONFLICT if self._account.has_rival else 0)
        seconds = 0
        try:
            while True:
                updates = self._poll(seconds)
                seconds = POLL_SECONDS
                if (left := trusted_at - time.monotonic()) > 0:
                    seconds = min(seconds, math.ceil(left))
                else:
                    self._account.has_rival = False
                    self._inbox.connected()
                for update in updates:
                    if self._stop.is_set():
                        return
                    self._handle(update, me)
        finally:
            self._client.run(self._finish())

    def _poll(self, seconds: int) -> list[Any]:
        # An offset is sent once. Ids can restart lower, and an old offset would then confirm unseen updates.
        try:
            updates: list[Any] = self._request(
                "getUpdates",
                list,
                offset=self._offset,
                timeout=seconds,
                allowed_updates=["message", "callback_query"],
            )
        except SecondPollerError:
            # Two pollers refuse each other's long polls in turn, so one success will not show that the other
            # has gone. If a poll with no wait was refused, the next success does show it.
            self._account.has_rival = seconds > 0
            raise
        self._offset = None
        if updates and not any(update_id_in(update) is not None for update in updates):
            # Updates without an id cannot be confirmed, so Telegram sends them again at once. Pause to avoid
            # spinning.
            self._stop.wait(1)
        return updates

    def _request(self, method: str, returns: type, **values: Any) -> Any:
        async def unless_stopped() -> Any:
            while self._account.pacer.is_held and not self._stop.is_set():
                await asyncio.sleep(0.05)
            if self._stop.is_set():
                raise StoppedError
            request = asyncio.create_task(self._client.call(method, returns, **values))
            while not request.done():
                if self._stop.is_set():
                    request.add_done_callback(lambda task: task.cancelled() or task.exception())
                    request.cancel()
                    raise StoppedError
                await asyncio.wait([request], timeout=0.05)
            return request.result()

        return self._client.run(unless_stopped())

    def _handle(self, update: Any, me: "User") -> None:
        try:
            event = event_in(update, me)
        except Exception:
            log.warning("Skipped a Telegram update that could not be read.")
            event = None
        if isinstance(event, Press):
            toast = _cut(sendable(self._inbox.pressed(event)), _MOST_TOAST)
            query = update["callback_query"]["id"]
            self._answer(self._client.call("answerCallbackQuery", bool, callback_query_id=query, text=toast))
        elif event and (post := self._inbox.said(event)):
            # In a flood of messages some answers are dropped, so that they do not use up the chat's rate
            # limit.
            delay = self._account.pacer.reserve(paces_of(event.place.chat), within=_LONGEST_ANSWER_DELAY)
            if delay is not None:
                self._answer(self._send_after(delay, post, event.place))
        if (handled := update_id_in(update)) is not None:
            self._offset = handled + 1

    async def _send_after(self, delay: float, post: Post, to: ChatLocation) -> None:
        await asyncio.sleep(delay)
        await self._client.send(post, to)

    def _answer(self, request: Coroutine[Any, Any, Any]) -> None:
        """Send in the background, during the next poll.

        A failure is normal: an old press cannot be answered.
        """

        def forget(task: asyncio.Task[None]) -> None:
            self._answers.discard(task)
            if not task.cancelled() and (error := task.exception()):
                log.debug("An answer on Telegram was lost. %s", error)

        task = self._client.loop.create_task(request)
        self._answers.add(task)
        task.add_done_callback(forget)

    async def _finish(self) -> None:
        if self._offset is not None:
            # Otherwise the next listener would be given again what this one has handled.
            self._answer(self._client.call("getUpdates", list, offset=self._offset, limit=1, timeout=0))
        if self._answers:
            await asyncio.wait(self._answers, timeout=0.5)


def _cut(text: str, length: int) -> str:
    return text.encode("utf-16-le")[: 2 * length].decode("utf-16-le", "ignore")
