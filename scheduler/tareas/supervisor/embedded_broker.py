"""The broker that `tareas up` brings when no Redis is configured."""

import os
import re
import shutil
import socket
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tareas.broker.settings import EMBEDDED_URL, Broker
from tareas.errors import UnavailableError
from tareas.supervisor.lock import unwritable

# A socket's path has room for 104 bytes on macOS, and it has to pass through a URL unchanged.
_FIT_FOR_SOCKET = re.compile(r"[A-Za-z0-9_./-]{1,70}")
_SOCKET = "redis.sock"


@dataclass(frozen=True)
class EmbeddedBroker:
    broker: Broker
    # Holds only the socket.
    folder: Path
    # None where neither Redis nor Valkey is installed, and `up` serves the socket itself.
    command: list[str] | None

    @property
    def label(self) -> str:
        return f"private {Path(self.command[0]).name}" if self.command else "built in"

    @property
    def socket_path(self) -> Path:
        return self.folder / _SOCKET

    def answers(self) -> bool:
        try:
            self.broker.ping()
        except UnavailableError:
            return False
        return True

    def announce(self, home: Path) -> None:
        """Let other processes find it. Renamed into place, so that none reads half a URL."""
        draft = home / f"{EMBEDDED_URL}.new"
        try:
            draft.write_text(self.broker.url + "\n")
            draft.replace(home / EMBEDDED_URL)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise unwritable(home, error) from None


def prepare(home: Path) -> EmbeddedBroker:
    folder = _socket_folder(home)
    path, command = folder / _SOCKET, None
    if program := shutil.which("redis-server") or shutil.which("valkey-server"):
        options = {"port": 0, "unixsocket": path, "unixsocketperm": 600, "dir": folder, "save": ""}
        flags = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        command = [program, *flags, "--loglevel", "warning"]
    # The built-in broker speaks only the older protocol, and redis-py warns each time that it finds that out.
    url = f"unix://{path}" + ("" if command else "?protocol=2")
    return EmbeddedBroker(Broker(url, private=True), folder, command)


def _socket_folder(home: Path) -> Path:
    folder = home / "broker"
    _clear_away(folder)
    if _fits(home) and _takes_a_socket(folder):
        return folder
    try:
        return Path(tempfile.mkdtemp(prefix="tareas-", dir=None if _fits(tempfile.gettempdir()) else "/tmp"))
    except OSError as error:
        raise UnavailableError(f"Cannot make a folder for the broker's socket: {error.strerror}.") from None


def _clear_away(folder: Path) -> None:
    """Only what `up` leaves there after a power cut. A folder that holds anything else is someone's own."""
    with suppress(OSError):
        if (folder / _SOCKET).is_socket() and not folder.is_symlink():
            (folder / _SOCKET).unlink()
        folder.rmdir()


def _fits(folder: Path | str) -> bool:
    return bool(_FIT_FOR_SOCKET.fullmatch(os.fspath(folder)))


def _takes_a_socket(folder: Path) -> bool:
    """Makes the folder if it is free. One that a virtual machine shares with its host often takes none."""
    try:
        folder.mkdir(mode=0o700)
    except OSError:
        return False
    try:
        with socket.socket(socket.AF_UNIX) as trial:
            trial.bind(str(folder / _SOCKET))
        (folder / _SOCKET).unlink()
    except OSError:
        _clear_away(folder)
        return False
    return True
