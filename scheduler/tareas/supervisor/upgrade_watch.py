"""Decides when `tareas up` restarts, because its package was upgraded."""

import subprocess
import sys
import time

from tareas.build import Build
from tareas.config import Settings
from tareas.config.loading import without_key_file
from tareas.supervisor import commands
from tareas.supervisor.screen import Screen

_LOOK_SECS = 2.0
_RETRY_SECS = 30.0
_TRIAL_SECS = 60


class UpgradeWatch:
    def __init__(self, build: Build, settings: Settings, screen: Screen) -> None:
        self._build, self._settings, self._screen = build, settings, screen
        self._look_at = self._retry_at = 0.0
        self._told: str | None = None

    def is_due(self) -> bool:
        if time.monotonic() < self._look_at:
            return False
        self._look_at, before = time.monotonic() + _LOOK_SECS, self._build.on_disk
        # While the files still change, the installer is at work.
        if not self._build.look() or self._build.on_disk != before:
            self._retry_at = 0.0
            return False
        if time.monotonic() < self._retry_at:
            return False
        if not (fault := self._fault()):
            return True
        self._retry_at = time.monotonic() + _RETRY_SECS
        if fault != self._told:
            self._told = fault
            self._screen.warn(
                "Tareas was upgraded on disk, but the new release cannot start, so runs wait. "
                f"Mend this, and it restarts by itself: {fault}"
            )
        return False

    def _fault(self) -> str | None:
        """Were the new `up` to fail, no beat would be left to tell anyone."""
        try:
            subprocess.run(
                [sys.executable, "-P", "-m", "tareas.supervisor.trial_start"],
                env=without_key_file(commands.environment(self._settings)),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TRIAL_SECS,
                check=True,
            )
        except subprocess.CalledProcessError as error:
            return str(error.stderr.decode(errors="replace").strip().rpartition("\n")[2] or error)
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)
        return None
