"""Stores a command's output while it runs, so that it can be watched and outlives a crash."""

import threading
from contextlib import suppress
from typing import Self

from tareas.errors import UnavailableError
from tareas.records import Step
from tareas.store.runs import steps
from tareas_workers.runs.attempt import Attempt
from tareas_workers.terminal.output import Output

_BETWEEN_WRITES_SECS = 1.0


class LiveOutput:
    """It writes from a thread, since a slow database must not delay a timeout or a limit on memory."""

    def __init__(self, attempt: Attempt, step: Step) -> None:
        self._attempt, self._step, self._stored = attempt, step, ""
        self._grown, self._ended = threading.Event(), threading.Event()
        self._writer: threading.Thread | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._grown.set()
        if self._writer:
            self._writer.join()

    def notice(self, output: Output) -> None:
        self._grown.set()
        if self._writer is None:
            writer = threading.Thread(target=self._follow, args=[output], name="live-output", daemon=True)
            # A host that is out of threads still runs the command.
            with suppress(RuntimeError):
                writer.start()
                self._writer = writer

    def store(self, text: str, **noticed: object) -> None:
        """`noticed` are further fields of the step."""
        if text != self._stored or any(noticed.values()):
            try:
                with self._attempt.ctx.db.write() as tx:
                    steps.keep_progress(tx, self._attempt.run, self._step, output=text, **noticed)
                self._stored = text
            except UnavailableError:
                self._grown.set()

    def _follow(self, output: Output) -> None:
        pause = 0.0
        while self._grown.wait() and not self._ended.wait(pause):
            self._grown.clear()
            self.store(output.so_far())
            # Check again, since clearing the event may have erased the signal that the command has ended.
            if self._ended.is_set():
                return
            pause = _BETWEEN_WRITES_SECS
