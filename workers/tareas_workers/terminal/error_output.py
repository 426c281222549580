"""A command's standard error, where it matters whether there is any."""

import re

from tareas_workers.terminal.output import Output
from tareas_workers.terminal.pipelines import BROKEN_PIPE

_MOST_HELD = 2**20
# What a writer says when a reader such as `grep -q` has seen enough, and bash when a locale is missing.
_HARMLESS = re.compile(BROKEN_PIPE.pattern + rb"|^curl: \(23\)|: warning: setlocale: ")


class ErrorOutput:
    """Holds standard error back, and appends it to the output at the end.

    Two pipes are read in no fixed order, so mixing them would look like a change in the output.
    """

    def __init__(self, output: Output) -> None:
        self.has_error = False
        self._output, self._held = output, bytearray()

    def add(self, chunk: bytes) -> None:
        self._held += chunk
        if len(self._held) > _MOST_HELD:
            self.release()

    def release(self) -> None:
        held, self._held = bytes(self._held), bytearray()
        self.has_error |= any(line.strip() and not _HARMLESS.search(line) for line in held.split(b"\n"))
        self._output.add(held)
