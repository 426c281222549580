"""Settings that follow the config file, for a process that stays running."""

import logging
import os
import threading
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from tareas.config.file import read_config_text
from tareas.config.loading import settings_from
from tareas.config.privacy import protect
from tareas.config.restart_keys import ProcessRole, keep_started_values
from tareas.config.settings import Settings
from tareas.config.tasks import read_tasks
from tareas.errors import ConfigError
from tareas.text import clip

log = logging.getLogger(__name__)

_LOOK_SECS = 0.25
# A file that changed more recently than this may still be being saved.
_SETTLE_SECS = 1.0
# A longer file is read on a separate thread, since whoever asks for the settings may hold a lock.
_LONGEST_READ_IN_PLACE = 64 * 1024
_FAULTS_SHOWN = 3
_KEPT = "The settings and tasks stay as they were"


class _Version(NamedTuple):
    """Differs after any save, rename, change of mode or swap of a link."""

    target: str
    inode: int = 0
    size: int = 0
    modified: float = 0
    changed: float = 0
    # For the config together with its prompt files, the version of each.
    parts: tuple[object, ...] = ()


def _log(message: str, level: str) -> None:
    log.log(logging.INFO if level == "info" else logging.WARNING, "%s", message)


class LiveSettings:
    """It has no thread: asking for the settings is what looks at the file."""

    def __init__(
        self,
        settings: Settings,
        role: ProcessRole,
        environ: Mapping[str, str] = os.environ,
        say: Callable[[str, str], None] = _log,
    ) -> None:
        self.in_force = settings
        # The last valid file as it is written, even if it is empty or some keys await a restart.
        self.last_read = settings
        self.restart_needed: str | None = None
        # Set by beat when it could not store all of the file's tasks.
        self.tasks_fault: str | None = None
        self._role, self._environ, self._say = role, environ, say
        self._path = settings.config_path
        # A pipe, as in `--config <(...)`, can be read only once.
        self._is_a_pipe = os.path.exists(self._path) and not os.path.isfile(self._path)  # noqa: PTH110, PTH113
        # Those of the last file that could be parsed, since a faulty one may be waiting for one of them.
        self._prompt_files = [*settings.prompt_files]
        self._file_fault: str | None = None
        self._judged: _Version | None = None
        self._seen: _Version | None = None
        self._seen_at = self._look_at = 0.0
        self._looking = threading.Lock()
        self._protect(settings)

    @property
    def fault(self) -> str | None:
        return self._file_fault or self.tasks_fault

    def current(self) -> Settings:
        if (
            not self._is_a_pipe
            and time.monotonic() >= self._look_at
            and self._looking.acquire(blocking=False)
        ):
            self._look_at = time.monotonic() + _LOOK_SECS
            version = self._version()
            if version != self._judged and version.size > _LONGEST_READ_IN_PLACE:
                threading.Thread(target=self._look, args=[version], name="config", daemon=True).start()
            else:
                self._look(version)
        return self.in_force

    def _version(self) -> _Version:
        config, prompts = _version_of(self._path), tuple(map(_version_of, self._prompt_files))
        changed = max(each.changed for each in (config, *prompts))
        return config._replace(changed=changed, parts=(config, *prompts))

    def _look(self, version: _Version) -> None:
        try:
            if version != self._judged and self._has_settled(version):
                self._judge(version)
        finally:
            self._looking.release()

    def _has_settled(self, version: _Version) -> bool:
        if version != self._seen:
            self._seen, self._seen_at = version, time.monotonic()
        # The file's change time lets a process that seldom looks accept it at once. If that time is missing
        # or wrong, count from when we first saw this version.
        old_enough = bool(version.changed) and time.time() - version.changed >= _SETTLE_SECS
        return old_enough or time.monotonic() - self._seen_at >= _SETTLE_SECS

    def _judge(self, version: _Version) -> None:
        self._judged, old = version, self.in_force
        if old.config_digest is None and not os.path.lexists(self._path):
            self._hold(None)
            return
        try:
            text = read_config_text(self._path)
            if self._version() != version:
                return
            if text == old.config_text and not old.prompt_files:
                self._hold(None)
                return
            new = settings_from(text, self._path, old.home, self._environ)
            self._prompt_files = [*new.prompt_files]
            if self._version() != version:
                # One of them is new, or is being saved. The next look reads them once they have settled.
                return
            read_tasks(new, datetime.now(UTC))
        except ConfigError as error:
            self._hold(f"The config file is faulty. {_KEPT}. {summary_of(error)}")
            return
        except Exception as error:
            # Whatever asked for the settings, such as a run, must not fail for the file.
            self._hold(f"{self._path} could not be read ({type(error).__name__}). {_KEPT}.")
            return
        self.last_read = new
        self._protect(new)
        if _is_blank(text) and not _is_blank(old.config_text):
            self._hold(
                f"{self._path} is empty. {_KEPT}. "
                "To do without them, leave the line [scheduler] in it and run `tareas sync`."
            )
        else:
            self._take_up(new)

    def _take_up(self, new: Settings) -> None:
        old = self.in_force
        self.in_force, keys = keep_started_values(old, new, self._role)
        if new.config_digest != old.config_digest or self._file_fault:
            self._say(f"Reloaded {self._path}.", "info")
        self._file_fault = None
        sentence = (
            f"A restart is needed for what changed in {self._path}: {', '.join(keys)}." if keys else None
        )
        if sentence and sentence != self.restart_needed:
            self._say(sentence, "warning")
        self.restart_needed = sentence

    def _protect(self, settings: Settings) -> None:
        if warning := protect(settings):
            self._say(warning, "warning")

    def _hold(self, fault: str | None) -> None:
        if fault != self._file_fault:
            self._file_fault = fault
            self._say(fault or f"{self._path} is as it was again.", "warning" if fault else "info")


def in_force(source: Settings | LiveSettings) -> Settings:
    """The current settings, without checking whether the file has changed."""
    return source.in_force if isinstance(source, LiveSettings) else source


def summary_of(error: ConfigError) -> str:
    shown = " ".join(clip(fault, 400) for fault in error.faults[:_FAULTS_SHOWN])
    more = len(error.faults) - _FAULTS_SHOWN
    return f"{shown} `tareas check` lists {more:,} more." if more > 0 else shown


def _version_of(path: Path) -> _Version:
    target = os.path.realpath(path)
    try:
        found = path.stat()
    except OSError:
        return _Version(target)
    return _Version(target, found.st_ino, found.st_size, found.st_mtime, found.st_ctime)


def _is_blank(text: str) -> bool:
    return all(line.lstrip()[:1] in ("", "#") for line in text.split("\n"))
