"""One process under `tareas up`, restarted when it ends."""

import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import IO

from tareas.errors import InputError, TareasError
from tareas.service.logs import Event, LogLine
from tareas.supervisor.cleanup_process import CleanupProcess
from tareas.supervisor.screen import Screen

LONGEST_PAUSE_SECS = 30
# A process that lasted this long was healthy, so its next restart is prompt again.
STEADY_SECS = 60


def next_pause(last_pause: float, lived: float) -> float:
    return 1 if lived >= STEADY_SECS else min(max(1, last_pause * 2), LONGEST_PAUSE_SECS)


class Child:
    """It is ready when `probe` passes or, without one, when it logs `Event.READY`.

    The output of a `quiet` child is shown only if it crashes.
    """

    def __init__(
        self,
        role: str,
        command: list[str],
        env: dict[str, str],
        cleanup: CleanupProcess,
        screen: Screen,
        *,
        probe: Callable[[], bool] | None = None,
        quiet: bool = False,
    ) -> None:
        self.role, self._command, self._env = role, command, env
        self._cleanup, self._screen, self._probe, self._quiet = cleanup, screen, probe, quiet
        self._process: subprocess.Popen[bytes] | None = None
        self._held: deque[str] = deque(maxlen=10)
        self._started_at = self._start_at = self._pause = 0.0
        self.ready = False

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def tend(self) -> None:
        """Start it when that is due. Raises if it gives up before it has ever been ready."""
        now = time.monotonic()
        if self._process is None:
            if now >= self._start_at:
                self._start(now)
        elif (status := self._process.poll()) is not None:
            self._crashed(status, now)
        elif not self.ready and self._probe:
            self.ready = self._probe()

    def ask_to_stop(self) -> None:
        if self._process:
            self._process.terminate()

    def end(self) -> None:
        if self._process:
            self._cleanup.end(self._process)
            self._process = None
            # Bounded, since something that left the group may hold the pipe open.
            self._reader.join(1)

    def _start(self, now: float) -> None:
        # Our processes log to standard error. On standard output, Celery repeats that a worker is stopping.
        process = self._cleanup.spawn(self._command, self._env, keep_stdout=self._quiet)
        self._process, self._started_at = process, now
        self._reader = threading.Thread(
            target=self._read, args=[process.stdout or process.stderr], daemon=True
        )
        self._reader.start()

    def _read(self, output: IO[bytes]) -> None:
        with output:
            for raw in output:
                line = raw.decode(errors="replace").rstrip()
                if self._quiet:
                    self._held.append(line)
                elif logged := LogLine.parse(line):
                    self._screen.relay(logged)
                    if logged.event == Event.READY:
                        self.ready = True
                else:
                    self._screen.relay_text(self.role, line)

    def _crashed(self, status: int, now: float) -> None:
        self.end()
        # After SIGKILL its earlier output is not shown, since that cannot explain why it died.
        for line in self._held if status != -signal.SIGKILL else ():
            self._screen.relay_text(self.role, line)
        self._held.clear()
        name = self.role.capitalize()
        if status >= 0 and not self.ready:
            error = InputError if status == 2 else TareasError
            raise error(f"{name} could not start (exit status {status}). The lines above say why.")
        self._pause = next_pause(self._pause, now - self._started_at)
        self._start_at = now + self._pause
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self._screen.warn(f"{name} ended ({(cause or 'signal').lower()}). Restarting it in {self._pause:g}s.")
