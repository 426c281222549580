"""The requests of one command that used a secret or were refused."""

import threading
from collections import Counter
from collections.abc import Callable

from tareas.records import SecretRequest
from tareas.task.requests import METHODS, READS
from tareas.text import clip

# Of reads, of writes and of refusals each, so that a flood of one cannot hide another.
MOST_LISTED = 100
_OTHERS = "(other addresses)"


class RequestLog:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counter[SecretRequest] = Counter()
        # It is told of each change, and whether a write is about to be sent. That waits until it returns.
        self.on_change: Callable[[bool], None] = lambda _: None

    def add(self, request: SecretRequest) -> Callable[[int], None]:
        """Call it before anything is sent. It gives a function that takes the answer's status."""
        with self._lock:
            if sum(_sort(other) == _sort(request) for other in self._counts) >= MOST_LISTED:
                method = request.method if request.method in METHODS else "Another method"
                request = SecretRequest(
                    method=method,
                    url=_OTHERS,
                    secrets=request.secrets,
                    refusal=request.refusal and "Various.",
                )
            self._counts[request] += 1
        self.on_change(_sort(request) == "write")

        def answered(status: int) -> None:
            with self._lock:
                self._counts -= Counter([request])
                self._counts[request.model_copy(update={"status": status})] += 1
            self.on_change(False)

        return answered

    def entries(self, mask: Callable[[str], str]) -> tuple[SecretRequest, ...]:
        with self._lock:
            return tuple(
                each.model_copy(update={"url": clip(mask(each.url), 500), "count": count})
                for each, count in self._counts.items()
            )


def _sort(request: SecretRequest) -> str:
    return "refused" if request.refusal else "read" if request.method in READS else "write"
