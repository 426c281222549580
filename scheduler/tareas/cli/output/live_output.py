"""Prints a running command's output as it grows, each part once."""

import time

from tareas.console.output import quote, say
from tareas.text.cut_output import parts_of

# A line is given this long to be completed.
_PATIENCE_SECS = 1.5


class LiveOutput:
    def __init__(self) -> None:
        self._printed = 0
        self._in_a_line = False
        self._waiting_since: float | None = None

    def show(self, output: str, *, ended: bool) -> None:
        parts = parts_of(output)
        for offset, text in parts:
            if offset > self._printed:
                say(f"  [… {offset - self._printed:,} characters came too fast to show …]", "dim")
                self._printed = offset
            news = text[self._printed - offset :]
            is_last = offset == parts[-1][0]
            self._print(self._whole_lines(news) if is_last and not ended else news)

    def _whole_lines(self, news: str) -> str:
        lines = news[: news.rfind("\n") + 1]
        if lines or not news:
            return lines
        self._waiting_since = self._waiting_since or time.monotonic()
        return news if time.monotonic() - self._waiting_since > _PATIENCE_SECS else ""

    def _print(self, news: str) -> None:
        if not news:
            return
        if shown := news.removeprefix("\n") if self._in_a_line else news:
            quote(shown)
        self._printed += len(news)
        self._in_a_line, self._waiting_since = not news.endswith("\n"), None
