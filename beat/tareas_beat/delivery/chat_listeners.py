"""Receives from the two-way channels. Among several beats, the one that holds a lease listens."""

import hashlib
import logging
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from tareas.channels.chat.interface import Block, ChannelTable, ChatError, Post, Press, Said
from tareas.config import Settings
from tareas.errors import TareasError, UnavailableError
from tareas.operations.context import Context
from tareas.operations.notices import chatting
from tareas.service.known_secrets import mask_for
from tareas.store.deliveries import listeners
from tareas.store.engine.database import lock_wait
from tareas.text import clip, quoted
from tareas_beat.delivery.chat_services import ChatServices

log = logging.getLogger(__name__)

_LEASE = timedelta(seconds=10)
_RENEW_SECS = 2
_LONGEST_BACKOFF_SECS = 30
# Two pollers of one bot take turns to fail, which is one trouble and not many.
_SAME_TROUBLE_SECS = 600
# A repeated update, or a stranger who keeps writing, must not use up the rate limit.
_SAME_ANSWER_SECS = 10
# A listener that waits for a locked row has one of the few connections, which beat's clock needs too.
_LOCK_WAIT_SECS = 2


class ChatListeners:
    """One listener for each receiver in the settings, as they are now."""

    def __init__(self, ctx: Context, services: ChatServices) -> None:
        self._ctx, self._services = ctx, services
        self._followed: Settings | None = None
        self._running: dict[str, Listener] = {}
        self._stopping: list[Listener] = []

    def follow(self) -> None:
        """Start and stop listeners to match the settings, without waiting.

        A new one takes over when the old lease is given up.
        """
        if (settings := self._ctx.settings) is self._followed:
            return
        wanted = _by_receiver(settings)
        self._stopping = [listener for listener in self._stopping if listener.is_running]
        for receiver, listener in list(self._running.items()):
            if listener.channels != wanted.get(receiver):
                listener.stop()
                self._stopping.append(self._running.pop(receiver))
        self._services.keep_only(list(settings.channels.values()))
        for receiver in wanted.keys() - self._running.keys():
            self._running[receiver] = Listener(self._ctx, self._services, receiver, wanted[receiver])
        self._followed = settings

    def close(self) -> None:
        everyone = [*self._running.values(), *self._stopping]
        self._followed, self._running, self._stopping = None, {}, []
        for listener in everyone:
            listener.stop()
        for listener in everyone:
            listener.join()


def _by_receiver(settings: Settings) -> dict[str, dict[str, ChannelTable]]:
    groups: dict[str, dict[str, ChannelTable]] = {}
    for name, table in sorted(settings.two_way_channels.items()):
        try:
            receiver = table.receiver()
        except ChatError:
            # Listening fails for the same cause, and reports it.
            receiver = name
        groups.setdefault(hashlib.sha256(f"{table.kind} {receiver}".encode()).hexdigest(), {})[name] = table
    return groups


class Listener:
    """It is also the service's `Inbox`."""

    def __init__(
        self, ctx: Context, services: ChatServices, receiver: str, channels: dict[str, ChannelTable]
    ) -> None:
        self._ctx, self._services, self._receiver, self.channels = ctx, services, receiver, channels
        self._name, self._holder = quoted(next(iter(channels))), str(uuid.uuid4())
        self._closing = threading.Event()
        self._connected = self._trouble_is_logged = False
        self._logged_at: dict[str, float] = {}
        self._told_at: dict[tuple[str, str], float] = {}
        self._thread = threading.Thread(target=self._keep_lease, name="chat-lease", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._closing.set()

    def join(self) -> None:
        self._thread.join(3)

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def _mask(self, text: str) -> str:
        # Its own channels may just have left the settings.
        own = (secret for table in self.channels.values() for secret in table.secrets())
        return mask_for(self._ctx.config).plus(own)(text)

    @lock_wait(_LOCK_WAIT_SECS)
    def _keep_lease(self) -> None:
        stop, listening, held_until = threading.Event(), None, 0.0
        while not self._closing.is_set():
            asked_at = time.monotonic()
            with suppress(TareasError), self._ctx.db.write() as tx:
                ours = listeners.hold(tx, self._receiver, (*self.channels,), self._holder, _LEASE)
                held_until = asked_at + _LEASE.total_seconds() if ours else 0.0
            if time.monotonic() + 2 * _RENEW_SECS > held_until:
                stop.set()
            elif not (listening and listening.is_alive()):
                stop = threading.Event()
                listening = threading.Thread(target=self._listen, args=[stop], name="chat", daemon=True)
                listening.start()
            self._closing.wait(_RENEW_SECS)
        stop.set()
        if listening:
            listening.join(2)
        with suppress(TareasError), self._ctx.db.write() as tx:
            listeners.change(tx, self._receiver, self._holder, lease_until=tx.now)

    def _listen(self, stop: threading.Event) -> None:
        pause = 0.5
        while not stop.is_set():
            self._connected, began = False, time.monotonic()
            try:
                self._services.of(next(iter(self.channels.values()))).listen(self, stop)
            except Exception as error:
                self._report(self._mask(str(error) or type(error).__name__))
                worked = time.monotonic() - began > _LONGEST_BACKOFF_SECS
                pause = 1 if worked else min(2 * pause, _LONGEST_BACKOFF_SECS)
                stop.wait((error.retry_after if isinstance(error, ChatError) else None) or pause)

    def _report(self, cause: str) -> None:
        now = time.monotonic()
        self._logged_at = {text: at for text, at in self._logged_at.items() if now - at < _SAME_TROUBLE_SECS}
        if cause not in self._logged_at:
            log.warning("Channel %s cannot receive: %s", self._name, cause)
            self._trouble_is_logged = True
        self._logged_at[cause] = now
        with suppress(TareasError):
            self._store(connected=False, error=cause)

    def _store(self, **values: Any) -> None:
        with self._ctx.db.write() as tx:
            listeners.change(tx, self._receiver, self._holder, **values)

    def cursor(self) -> str | None:
        with self._ctx.db.read() as tx:
            return listeners.cursor(tx, self._receiver)

    def advance(self, cursor: str) -> None:
        self._store(cursor=cursor)

    def connected(self) -> None:
        if not self._connected:
            self._store(connected=True, error=None)
            if self._trouble_is_logged:
                log.info("Channel %s receives again.", self._name)
            self._connected, self._trouble_is_logged = True, False

    @lock_wait(_LOCK_WAIT_SECS)
    def _handled(self, handle: Callable[[], str | None]) -> str | None:
        """An event that always fails must not come back for ever, ahead of every other."""
        try:
            return handle()
        except UnavailableError:
            raise
        except Exception:
            log.exception("Channel %s: a fault in Tareas", self._name)
            return "A fault in Tareas kept that from being done. Beat's log says more."

    def pressed(self, press: Press) -> str:
        return clip(
            self._mask(self._handled(lambda: chatting.press(self._ctx, self.channels, press)) or ""), 200
        )

    def said(self, said: Said) -> Post | None:
        answer = self._handled(lambda: chatting.hear(self._ctx, self.channels, said))
        now = time.monotonic()
        self._told_at = {told: at for told, at in self._told_at.items() if now - at < _SAME_ANSWER_SECS}
        if answer is None or (said.sender, answer) in self._told_at:
            return None
        self._told_at[said.sender, answer] = now
        return Post("", (Block(self._mask(answer)),))
