"""What `tareas up` prints, from several threads: text for people, or JSON lines."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from rich.text import Text

from tareas.cli.output import out
from tareas.text import visible

_STAMPED = re.compile(r"\d\d:\d\d:\d\d \w+ +(?P<level>warning: |error: |critical: )?")
# The feed gives each outcome with its result, and the worker says in its own words that it is stopping.
_SAID_BETTER = re.compile(
    r"\d\d:\d\d:\d\d worker run [0-9a-f]{8} .+: (succeeded|failed|skipped)(\. .*)?"
    r"|worker: \w+ shutdown \(MainProcess\)"
)
_STYLES = {"info": "", "warning": "yellow", "error": "red", "critical": "red"}


class Screen:
    def __init__(self, zone: str, *, as_json: bool) -> None:
        self._zone, self.as_json = ZoneInfo(zone), as_json
        self._turn = threading.RLock()

    @contextmanager
    def block(self) -> Iterator[None]:
        """Keeps other threads' lines out of what is printed inside."""
        # A terminal or pipe that has closed must not stop the children from being stopped.
        with self._turn, suppress(OSError, SystemExit):
            yield
            out.file.flush()

    def line(self, *parts: str | tuple[str, str]) -> None:
        """Unstamped, and never wrapped, so that links and commands can be copied."""
        with self.block():
            out.print(Text.assemble(*parts), soft_wrap=True)

    def say(self, message: str, level: str = "info", **fields: str | None) -> None:
        """A log line of `up` itself. `fields` appear only in JSON."""
        if self.as_json:
            self._json("up", level, message, fields)
        else:
            label = "" if level == "info" else f"{level}: "
            self.line((self.stamp("up"), "dim"), (label + visible(message), _STYLES[level]))

    def warn(self, message: str) -> None:
        self.say(message, "warning")

    def relay(self, role: str, line: str) -> None:
        """A child's line. One that did not come through our logging gets its time and source here."""
        if not line or _SAID_BETTER.fullmatch(line):
            return
        if self.as_json and line.startswith('{"at": '):
            self.line(line)
        elif self.as_json:
            self._json(role, "info", line, {})
        elif stamped := _STAMPED.match(line):
            self.line((visible(line), _STYLES[stamped["level"][:-2]] if stamped["level"] else "dim"))
        else:
            self.line((self.stamp(role), "dim"), visible(line, lines=True))

    def stamp(self, role: str) -> str:
        return f"{datetime.now(self._zone):%H:%M:%S} {role:<6} "

    def _json(self, process: str, level: str, message: str, fields: dict[str, str | None]) -> None:
        head = {"at": datetime.now(UTC).isoformat(), "level": level, "process": process, "message": message}
        self.line(json.dumps(head | {name: value for name, value in fields.items() if value}))
