"""Log lines for people or as JSON, with secrets masked and the run's id attached."""

import json
import logging
import sys
import time
from contextvars import ContextVar
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from tareas.config import Settings
from tareas.errors import TareasError
from tareas.service.known_secrets import mask_for
from tareas.text import visible
from tareas.text.masking import Mask

current_run: ContextVar[str | None] = ContextVar("current_run", default=None)


class _Formatter(logging.Formatter):
    def __init__(self, role: str, mask: Mask, zone: str, as_json: bool) -> None:
        super().__init__()
        self._role, self._mask, self._as_json = role, mask, as_json
        self._zone = ZoneInfo(zone)

    def format(self, record: logging.LogRecord) -> str:
        message = self._mask(record.getMessage().strip())
        trace = self._mask(self.formatException(record.exc_info)) if record.exc_info else None
        run_id = getattr(record, "run_id", None) or current_run.get()
        at = datetime.fromtimestamp(record.created, UTC)
        if self._as_json:
            line = {"at": at.isoformat(), "level": record.levelname.lower(), "process": self._role}
            extra = {key: value for key, value in (("run_id", run_id), ("trace", trace)) if value}
            return json.dumps(line | {"message": message} | extra)
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        run = f"run {run_id[:8]} " if run_id else ""
        text = f"{at.astimezone(self._zone):%H:%M:%S} {self._role:<6} {level}{run}{visible(message)}"
        return f"{text}\n{visible(trace, lines=True)}" if trace else text


def set_up_logging(settings: Settings, role: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        _Formatter(role, mask_for(settings), settings.timezone, settings.log.format == "json")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("tareas", "tareas_beat", "tareas_workers"):
        logging.getLogger(package).setLevel(logging.INFO)


class ErrorLog:
    """Logs a fault that keeps coming back once a minute, not once a try."""

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._told: dict[str, float] = {}

    def report(self, error: Exception) -> None:
        now = time.monotonic()
        self._told = {cause: at for cause, at in self._told.copy().items() if now - at < 60}
        if (cause := str(error)) not in self._told:
            self._told[cause] = now
            self._log.warning("%s", cause, exc_info=None if isinstance(error, TareasError) else error)

    def over(self, news: str) -> None:
        if self._told:
            self._told = {}
            self._log.info(news)
