"""Stores a command's output and requests while it runs, so that they can be watched and outlive a crash."""

import threading
from contextlib import suppress
from typing import Self

from tareas.errors import UnavailableError
from tareas.records import SecretRequest, Step
from tareas.store.runs import steps
from tareas.text.masking import Mask
from tareas_workers.network.secrets.request_log import RequestLog
from tareas_workers.runs.attempt import Attempt
from tareas_workers.terminal.output import Output

_BETWEEN_WRITES_SECS = 1.0


class LiveOutput:
    """It writes from a thread, since a slow database must not delay a timeout or a limit on memory."""

    def __init__(self, attempt: Attempt, step: Step, mask: Mask) -> None:
        self._attempt, self._step, self._mask = attempt, step, mask
        self._output: Output | None = None
        self._log = RequestLog()
        self._stored: tuple[str, tuple[SecretRequest, ...]] = "", ()
        self._grown, self._ended = threading.Event(), threading.Event()
        self._starting, self._storing = threading.Lock(), threading.Lock()
        self._writer: threading.Thread | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._grown.set()
        if self._writer:
            self._writer.join()

    @property
    def requests(self) -> tuple[SecretRequest, ...]:
        return self._log.entries(self._mask)

    def notice(self, output: Output) -> None:
        self._output = output
        self._wake()

    def follow(self, log: RequestLog) -> None:
        """A write is stored before it is sent, so that no crash can hide it."""
        self._log = log
        log.on_change = lambda is_write: self.store() if is_write else self._wake()

    def store(self, text: str | None = None) -> None:
        """`text` is the output of a command that has ended."""
        with self._storing:
            if text is None:
                text = self._output.so_far() if self._output else ""
            if (text, requests := self.requests) == self._stored:
                return
            try:
                with self._attempt.ctx.db.write() as tx:
                    steps.keep_progress(tx, self._attempt.run, self._step, text, requests)
                self._stored = text, requests
            except UnavailableError:
                self._wake()

    def _wake(self) -> None:
        self._grown.set()
        # A host that is out of threads still runs the command.
        with self._starting, suppress(RuntimeError):
            if self._writer is None:
                writer = threading.Thread(target=self._keep_storing, name="live-output", daemon=True)
                writer.start()
                self._writer = writer

    def _keep_storing(self) -> None:
        pause = 0.0
        while self._grown.wait() and not self._ended.wait(pause):
            self._grown.clear()
            self.store()
            # Check again, since clearing the event may have erased the signal that the command has ended.
            if self._ended.is_set():
                return
            pause = _BETWEEN_WRITES_SECS
