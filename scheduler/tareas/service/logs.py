"""Log lines for people or as JSON, with secrets masked and the run's id attached."""

import json
import logging
import sys
import time
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Self
from zoneinfo import ZoneInfo

from tareas.config import Settings
from tareas.config.live import LiveSettings, in_force
from tareas.errors import TareasError
from tareas.service.known_secrets import mask_for
from tareas.text import short, visible
from tareas.text.private_files import make_output_private

current_run: ContextVar[str | None] = ContextVar("current_run", default=None)


class Event(StrEnum):
    """What a log record reports, where a program needs to know. Log it with `extra={"event": ...}`."""

    READY = "ready"
    RUN_ENDED = "run_ended"


@dataclass(frozen=True)
class LogLine:
    """Its fields are those of the JSON format."""

    at: str
    level: str
    process: str
    message: str
    run_id: str | None = None
    trace: str | None = None
    event: str | None = None

    @classmethod
    def parse(cls, line: str) -> Self | None:
        try:
            return cls(**json.loads(line))
        except (ValueError, TypeError):
            return None

    def as_json(self, **more: str | None) -> str:
        optional = {name: value for name, value in more.items() if value}
        return json.dumps({name: value for name, value in vars(self).items() if value is not None} | optional)

    def as_text(self, zone: ZoneInfo) -> str:
        """Without the trace."""
        level = "" if self.level in ("debug", "info") else f"{self.level}: "
        run = f"run {short(self.run_id)} " if self.run_id else ""
        prefix = line_prefix(datetime.fromisoformat(self.at).astimezone(zone), self.process)
        return f"{prefix}{level}{run}{visible(self.message)}"


def line_prefix(at: datetime, process: str) -> str:
    return f"{at:%H:%M:%S} {process:<6} "


class _Formatter(logging.Formatter):
    def __init__(self, config: Settings | LiveSettings, role: str) -> None:
        super().__init__()
        self._config, self._role, self._mask = config, role, mask_for(config)

    def format(self, record: logging.LogRecord) -> str:
        line = LogLine(
            at=datetime.fromtimestamp(record.created, UTC).isoformat(),
            level=record.levelname.lower(),
            process=self._role,
            message=self._mask(record.getMessage().strip()),
            run_id=getattr(record, "run_id", None) or current_run.get(),
            trace=self._mask(self.formatException(record.exc_info)) if record.exc_info else None,
            event=event if isinstance(event := getattr(record, "event", None), Event) else None,
        )
        settings = in_force(self._config)
        if settings.log.format == "json":
            return line.as_json()
        text = line.as_text(ZoneInfo(settings.timezone))
        return text + (f"\n{visible(line.trace, lines=True)}" if line.trace else "")


def set_up_logging(config: Settings | LiveSettings, role: str) -> None:
    make_output_private()
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(config, role))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("tareas", "tareas_beat", "tareas_workers"):
        logging.getLogger(package).setLevel(logging.INFO)


class ErrorLog:
    """Logs a fault that keeps coming back once a minute, not once a try."""

    def __init__(self, log: logging.Logger, lead: str = "") -> None:
        self._log, self._lead = log, lead
        self._told: dict[str, float] = {}

    def report(self, error: Exception) -> None:
        now = time.monotonic()
        self._told = {cause: at for cause, at in self._told.copy().items() if now - at < 60}
        if (cause := str(error)) not in self._told:
            self._told[cause] = now
            self._log.warning(
                "%s%s", self._lead, cause, exc_info=None if isinstance(error, TareasError) else error
            )

    def over(self, news: str) -> None:
        if self._told:
            self._told = {}
            self._log.info(news)
