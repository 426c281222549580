"""The broker that `tareas up` brings when no Redis is configured."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tareas.errors import UnavailableError
from tareas.service.broker import EMBEDDED_URL, FILESYSTEM, Broker

NO_REDIS = "Neither redis-server nor valkey-server is installed, so the broker is a folder: fine, but slower."
# A socket's path has room for 104 bytes on macOS, and it has to pass through a URL unchanged.
_FIT_FOR_SOCKET = re.compile(r"[A-Za-z0-9_./-]{1,70}")


@dataclass(frozen=True)
class EmbeddedBroker:
    broker: Broker
    # Holds nothing worth keeping: the database knows every queued run.
    folder: Path
    # None for the filesystem transport, which needs no server.
    command: list[str] | None

    @property
    def label(self) -> str:
        return f"private {Path(self.command[0]).name}" if self.command else f"files in {self.folder}"

    def answers(self) -> bool:
        try:
            self.broker.ping()
        except UnavailableError:
            return False
        return True

    def announce(self, home: Path) -> None:
        """Let other processes find it. Renamed into place, so that none reads half a URL."""
        draft = home / f"{EMBEDDED_URL}.new"
        draft.write_text(self.broker.url + "\n")
        draft.replace(home / EMBEDDED_URL)


def prepare(home: Path) -> EmbeddedBroker:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        folder = _emptied(home / "broker")
        for name in ("messages", "control"):
            (folder / name).mkdir()
        return EmbeddedBroker(Broker(f"{FILESYSTEM}{folder}"), folder, None)

    folder = _emptied(home / "broker") if _fits(home) else _short_folder()
    socket = folder / "redis.sock"
    options = {"port": 0, "unixsocket": socket, "unixsocketperm": 600, "dir": folder, "save": ""}
    flags = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    return EmbeddedBroker(Broker(f"unix://{socket}"), folder, [program, *flags, "--loglevel", "warning"])


def _fits(folder: Path | str) -> bool:
    return bool(_FIT_FOR_SOCKET.fullmatch(os.fspath(folder)))


def _emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    return folder


def _short_folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="tareas-", dir=None if _fits(tempfile.gettempdir()) else "/tmp"))
