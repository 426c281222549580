"""Finds the processes that still use a database in an older format.

The first releases do not notice a migration, so this reads only what they too leave behind.
"""

import os
import socket
from contextlib import suppress
from pathlib import Path

from sqlalchemy import select, text

from tareas.store.engine.database import Transaction
from tareas.store.schema import processes

# Later releases add their version to the name.
_CONNECTED = text(
    "SELECT DISTINCT coalesce(host(client_addr), 'the database''s own host') FROM pg_stat_activity "
    "WHERE datname = current_database() AND application_name = 'tareas' "
    "AND application_name <> current_setting('application_name') ORDER BY 1"
)


def find(tx: Transaction, file: Path | None) -> list[str]:
    """Describes each. A web server, `tareas mcp` and a Python program show only by their connections."""
    heard = select(processes.c.role, processes.c.name).where(processes.c.silent_at > tx.now)
    rows = tx.execute(heard.order_by(processes.c.role, processes.c.name)).all()
    found = [f"the {row.role} {row.name}" for row in rows]
    if file:
        named, host = {row.name for row in rows}, socket.gethostname()
        holders = _holders(file).items()
        found += [f"process {pid} ({command})" for pid, command in holders if f"{host}:{pid}" not in named]
    # A pooler keeps a connection open, under its client's name, long after that client has gone.
    elif not tx.connection.info["pooled"]:
        places = tx.execute(_CONNECTED).scalars()
        found += [f"what is connected from {place}" for place in places]
    return found


def _holders(file: Path) -> dict[int, str]:
    """Other Python processes that have the file open, on Linux. A tool such as Litestream may stay."""
    found, real = {}, file.resolve()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_python = (process / "exe").readlink().name.startswith("python")
            if is_python and int(process.name) != os.getpid() and _has_open(process, real):
                words = (process / "cmdline").read_text(errors="replace").split("\0")
                # Only the program and its command, since later arguments may hold a secret.
                shown = [Path(word).name for word in words if word and not word.startswith("-")][:3]
                found[int(process.name)] = " ".join(shown)[:60]
    return found


def _has_open(process: Path, file: Path) -> bool:
    for descriptor in (process / "fd").iterdir():
        with suppress(OSError):
            if descriptor.readlink() == file:
                return True
    return False
