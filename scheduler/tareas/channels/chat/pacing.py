"""Keeps requests within a service's rate limits."""

import math
import threading
import time
from collections.abc import Mapping
from typing import NamedTuple

from tareas.channels.chat.interface import ChatError


class Pace(NamedTuple):
    """Allows a burst, and then one request in each interval."""

    interval: float
    burst: int


class Pacer:
    """Shared by all the threads and channels that use one account."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rested_at: dict[str, float] = {}
        self._held_until, self._why_held = 0.0, ""

    def reserve(self, paces: Mapping[str, Pace], within: float = math.inf) -> float | None:
        """The seconds until a request may go under each named limit, or None if not `within` so many."""
        with self._lock:
            now = time.monotonic()
            rested = self._rested_at = {name: at for name, at in self._rested_at.items() if at > now}
            free_at = (
                rested.get(name, now) - (pace.burst - 1) * pace.interval for name, pace in paces.items()
            )
            delay = max([now, *free_at]) - now
            if delay > within:
                return None
            rested |= {name: rested.get(name, now) + pace.interval for name, pace in paces.items()}
            return delay

    def wait_for_turn(self, paces: Mapping[str, Pace]) -> None:
        self.refuse_if_held()
        if delay := self.reserve(paces):
            time.sleep(delay)
            self.refuse_if_held()

    def hold(self, seconds: float, why: str) -> ChatError:
        """Stop all requests, as the service has asked. Returns the error to raise."""
        with self._lock:
            self._held_until, self._why_held = max(self._held_until, time.monotonic() + seconds), why
        return ChatError(why, retry_after=seconds)

    @property
    def is_held(self) -> bool:
        return self._held_until > time.monotonic()

    def refuse_if_held(self) -> None:
        if (left := self._held_until - time.monotonic()) > 0:
            raise ChatError(self._why_held, retry_after=left)
