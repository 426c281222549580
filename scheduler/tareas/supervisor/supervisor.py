"""Keeps the children running until a signal comes, and then stops them in order."""

import signal
import time
from collections.abc import Callable
from types import FrameType

from tareas.supervisor.child import Child
from tareas.supervisor.screen import Screen

_PACE_SECS = 0.1
_SLOW_START_SECS = 30
_SLOW_STOP_SECS = 3


class StopAsked(Exception):
    """A signal came. This is how `tareas up` normally ends."""


class Supervisor:
    def __init__(self, screen: Screen, stop_secs: float) -> None:
        self._screen, self._stop_secs = screen, stop_secs
        self._stages: list[tuple[Child, ...]] = []
        self._asked_at: float | None = None
        self._hurry = False
        signal.signal(signal.SIGINT, self._on_signal)
        signal.signal(signal.SIGTERM, self._on_signal)
        # nohup has it ignored, on purpose.
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, self._on_signal)

    def start(self, *children: Child) -> None:
        """Returns once they are ready. They are stopped before those that were started earlier."""
        self._stages.append(children)
        complain_at = time.monotonic() + _SLOW_START_SECS
        while waiting := [child.role for child in children if not child.ready]:
            if time.monotonic() > complain_at:
                self._screen.warn(f"Still waiting for: {', '.join(waiting)}.")
                complain_at += _SLOW_START_SECS
            self._tend()

    @property
    def stop_was_asked(self) -> bool:
        return self._asked_at is not None

    def keep_running(self, until: Callable[[], bool]) -> None:
        while not until():
            self._tend()

    def close(self) -> None:
        for stage in reversed(self._stages):
            self._stop(stage)

    def _tend(self) -> None:
        if self._asked_at is not None:
            self._screen.say("Stopping…")
            raise StopAsked
        for stage in self._stages:
            for child in stage:
                child.tend()
        time.sleep(_PACE_SECS)

    def _stop(self, stage: tuple[Child, ...]) -> None:
        def left() -> str:
            return ", ".join(child.role for child in stage if child.alive)

        for child in stage:
            child.ask_to_stop()
        if not self._wait(left, _SLOW_STOP_SECS):
            self._screen.say(f"Waiting up to {self._stop_secs:g}s for: {left()}. Ctrl-C stops at once.")
            if not self._wait(left, self._stop_secs):
                self._screen.warn(f"Out of time. Killing: {left()}.")
        for child in stage:
            child.end()

    def _wait(self, left: Callable[[], str], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while left() and not self._hurry:
            if time.monotonic() > deadline:
                return False
            time.sleep(_PACE_SECS / 2)
        return True

    def _on_signal(self, number: int, _: FrameType | None) -> None:
        now = time.monotonic()
        if self._asked_at is None:
            self._asked_at = now
        # Launchers pass on the Ctrl-C that the terminal has already delivered: that is not a second one.
        elif number == signal.SIGINT and now - self._asked_at > 0.3:
            self._hurry = True
