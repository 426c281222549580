"""Settings that follow the config file, for a process that stays running."""

import logging
import os
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from tareas.config.cut_short import tasks_cut_off
from tareas.config.file import read_config_text
from tareas.config.loading import settings_from
from tareas.config.open_writers import is_open_for_writing
from tareas.config.privacy import protect
from tareas.config.restart_keys import ProcessRole, keep_started_values
from tareas.config.settings import Settings
from tareas.config.tasks import entries_by_name, listed, read_tasks
from tareas.errors import ConfigError
from tareas.text import clip

log = logging.getLogger(__name__)

_LOOK_SECS = 0.25
# A file that changed more recently than this may still be being saved.
_SETTLE_SECS = 1.0
# A longer file is read by a passing thread, since whoever asks for the settings may hold a lock.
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


@dataclass(frozen=True)
class _Doubted:
    """A valid file that is held back, and the digests that its doubted tasks have once it is synchronised."""

    settings: Settings
    digests: dict[str, str | None]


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
        # The last valid file as it is written, even if it is held back or some keys await a restart.
        self.last_read = settings
        self.restart_needed: str | None = None
        # Set by beat while the tasks of the settings in force are not stored.
        self.tasks_fault: str | None = None
        # Set by whoever connects to the database: the digest of each stored config task, by name.
        self.stored_digests: Callable[[], Mapping[str, str]] | None = None
        self._role, self._environ, self._say = role, environ, say
        self._path = settings.config_path
        self._target = os.path.realpath(self._path)
        # A pipe, as in `--config <(...)`, can be read only once.
        self._is_a_pipe = os.path.exists(self._path) and not os.path.isfile(self._path)  # noqa: PTH110, PTH113
        self._file_fault: str | None = None
        self._doubted: _Doubted | None = None
        self._judged: _Version | None = None
        self._seen: _Version | None = None
        self._seen_at = self._look_at = self._ask_store_at = 0.0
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
            version = _version_of(self._path)
            if version != self._judged and version.size > _LONGEST_READ_IN_PLACE:
                threading.Thread(target=self._look, args=[version], name="config", daemon=True).start()
            else:
                self._look(version)
        return self.in_force

    def _look(self, version: _Version) -> None:
        try:
            if version != self._judged:
                if self._has_settled(version):
                    self._judge(version)
            elif self._doubted and time.monotonic() >= self._ask_store_at:
                self._take_up_if_synchronised(self._doubted)
        finally:
            self._looking.release()

    def _has_settled(self, version: _Version) -> bool:
        if version != self._seen:
            self._seen, self._seen_at = version, time.monotonic()
        # The file's own time serves a process that seldom looks; ours serves when that time is not to be had.
        old_enough = bool(version.changed) and time.time() - version.changed >= _SETTLE_SECS
        return old_enough or time.monotonic() - self._seen_at >= _SETTLE_SECS

    def _judge(self, version: _Version) -> None:
        self._judged, self._doubted, old = version, None, self.in_force
        if old.config_digest is None and not os.path.lexists(self._path):
            self._hold(None)
            return
        try:
            text = read_config_text(self._path)
            if _version_of(self._path) != version:
                return
            if text == old.config_text:
                self._target = version.target
                self._hold(None)
                return
            new = settings_from(text, self._path, old.home, self._environ)
            entries = read_tasks(new, datetime.now(UTC))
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
                f"{self._path} is empty, as if half saved. {_KEPT}. "
                "To do without them, leave the line [scheduler] in it and run `tareas sync`."
            )
        elif entries_by_name(old).keys() - entries_by_name(new).keys() and is_open_for_writing(
            version.target
        ):
            self._hold(f"A program is still writing {self._path}. {_KEPT} until it closes the file.")
            # Closing it changes nothing that could be seen, so it is judged again.
            self._judged, self._look_at = None, time.monotonic() + _SETTLE_SECS
        # A link is turned to another file only once that file is whole.
        elif version.target == self._target and (names := tasks_cut_off(old, new)):
            kept = {entry.definition.name: entry.definition for entry in entries}
            self._doubted = _Doubted(new, {n: kept[n].digest() if n in kept else None for n in names})
            if not self._take_up_if_synchronised(self._doubted):
                self._hold(
                    f"{self._path} now ends early, as if half saved, and cuts off {listed(names)}. "
                    f"{_KEPT}. If you meant it, run `tareas sync`."
                )
        else:
            self._target = version.target
            self._take_up(new)

    def _take_up_if_synchronised(self, doubted: _Doubted) -> bool:
        self._ask_store_at = time.monotonic() + _SETTLE_SECS
        if self.stored_digests is None:
            return False
        try:
            stored = self.stored_digests()
        except Exception:
            # The process meets the database's trouble in its own work, and reports it there.
            return False
        if synchronised := all(stored.get(name) == digest for name, digest in doubted.digests.items()):
            self._take_up(doubted.settings)
        return synchronised

    def _take_up(self, new: Settings) -> None:
        old = self.in_force
        self.in_force, keys = keep_started_values(old, new, self._role)
        if new.config_digest != old.config_digest or self._file_fault:
            self._say(f"Reloaded {self._path}.", "info")
        self._doubted = self._file_fault = None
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
    """Without a look at the file."""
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
