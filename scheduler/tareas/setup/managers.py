"""systemd's user manager and launchd: the file that each reads, and the commands that each takes."""

import os
import plistlib
import shlex
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from tareas.errors import TareasError
from tareas.text import clip

NAME = "tareas"
# Not the `tareas` on the PATH, which could later be another installation's.
_ARGUMENTS = ("-P", "-m", "tareas", "up")


class Manager(ABC):
    file: Path
    # The command that shows what the service has printed.
    logs: str

    def __init__(self, home: Path) -> None:
        self._home = home

    @abstractmethod
    def content(self, variables: Mapping[str, str], stop_secs: int) -> bytes: ...

    @abstractmethod
    def mark(self) -> bytes:
        """What its file holds if it was written for this home."""

    @abstractmethod
    def require(self) -> None:
        """Raises TareasError if there is no such manager here."""

    @abstractmethod
    def start(self) -> list[str]:
        """Returns warnings."""

    @abstractmethod
    def stop(self) -> None:
        """It still starts at the next boot or login."""

    @abstractmethod
    def remove(self) -> None:
        """Stops it for good, and deletes its file."""


class Systemd(Manager):
    logs = f"journalctl --user -u {NAME}"

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.file = settings / f"systemd/user/{NAME}.service"

    def content(self, variables: Mapping[str, str], stop_secs: int) -> bytes:
        lines = [
            "# `tareas service install` replaces this file. Extend it with `systemctl --user edit tareas`.",
            "[Unit]",
            "Description=Tareas, AI-agent prompts on a schedule",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            f"ExecStart={_in_unit(sys.executable)} {' '.join(_ARGUMENTS)}",
            *(f"Environment={_in_unit(f'{name}={value}')}" for name, value in variables.items()),
            f"SyslogIdentifier={NAME}",
            "# Also after a fault in the settings: at boot, their disk or address may not be there yet.",
            "Restart=always",
            "RestartSec=10",
            "# Only `up` gets SIGTERM, so that it drains the worker before it stops the broker.",
            "KillMode=mixed",
            f"TimeoutStopSec={stop_secs}",
            "# A command that runs out of memory should fail its run, not stop the service.",
            "OOMPolicy=continue",
            "",
            "[Install]",
            "WantedBy=default.target\n",
        ]
        return os.fsencode("\n".join(lines))

    def mark(self) -> bytes:
        return os.fsencode(_in_unit(f"TAREAS_HOME={self._home}"))

    def require(self) -> None:
        if fault := _fault_of("systemctl", "--user", "daemon-reload"):
            raise TareasError(
                f"systemd has no session for this user. {fault} Log in directly or over SSH, and not through "
                "su or sudo. Without systemd, have your own supervisor run `tareas up`."
            )

    def start(self) -> list[str]:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", "--now", self.file.name)
        user = str(os.getuid())
        # A user may be refused this although an administrator has already turned it on.
        fault = _fault_of("loginctl", "--no-ask-password", "enable-linger", user)
        if fault and _answer("loginctl", "show-user", user, "--property=Linger", "--value") != "yes":
            return [f"It stops when you log out, until you run `sudo loginctl enable-linger {user}`. {fault}"]
        return []

    def stop(self) -> None:
        _run("systemctl", "--user", "stop", self.file.name)

    def remove(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self.file.name)
        self.file.unlink()
        _run("systemctl", "--user", "daemon-reload")


class Launchd(Manager):
    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.file = Path.home() / f"Library/LaunchAgents/{NAME}.plist"
        self._log, self._domain = home / "up.log", f"gui/{os.getuid()}"
        self.logs = f"tail {shlex.quote(str(self._log))}"

    def content(self, variables: Mapping[str, str], stop_secs: int) -> bytes:
        job = {
            "Label": NAME,
            "ProgramArguments": [sys.executable, *_ARGUMENTS],
            "EnvironmentVariables": dict(variables),
            "WorkingDirectory": str(Path.home()),
            "KeepAlive": True,
            "ExitTimeOut": stop_secs,
            "StandardOutPath": str(self._log),
            "StandardErrorPath": str(self._log),
        }
        return plistlib.dumps(job)

    def mark(self) -> bytes:
        [line] = (line for line in plistlib.dumps(str(self._home)).splitlines() if b"<string>" in line)
        return line

    def require(self) -> None:
        if fault := _fault_of("launchctl", "print", self._domain):
            raise TareasError(
                f"launchd has no session for this user. {fault} Log in at the Mac's screen first."
            )

    def start(self) -> list[str]:
        _run("launchctl", "enable", f"{self._domain}/{NAME}")
        _run("launchctl", "bootstrap", self._domain, str(self.file))
        return [
            "It runs only while you are logged in and the Mac is awake. What falls due meanwhile runs later."
        ]

    def stop(self) -> None:
        if not _fault_of("launchctl", "print", f"{self._domain}/{NAME}"):
            _run("launchctl", "bootout", f"{self._domain}/{NAME}")

    def remove(self) -> None:
        self.stop()
        self.file.unlink()


def manager_for(home: Path) -> Manager:
    return Launchd(home) if sys.platform == "darwin" else Systemd(home)


def _in_unit(text: str) -> str:
    for special, written in (("\\", "\\\\"), ('"', '\\"'), ("%", "%%"), ("\n", "\\n"), ("\r", "\\r")):
        text = text.replace(special, written)
    return f'"{text}"'


def _call(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    except OSError as error:
        return subprocess.CompletedProcess(command, 127, "", error.strerror or "")


def _answer(*command: str) -> str:
    return _call(*command).stdout.strip()


def _fault_of(*command: str) -> str | None:
    if (done := _call(*command)).returncode == 0:
        return None
    said = clip(done.stderr.strip().rstrip("."), 500) or f"status {done.returncode}"
    return f"`{shlex.join(command)}` failed: {said}."


def _run(*command: str) -> None:
    if fault := _fault_of(*command):
        raise TareasError(fault)
