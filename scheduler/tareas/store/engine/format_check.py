"""Stops a process from using tables that a newer release has migrated since it started."""

from datetime import datetime, timedelta

from sqlalchemy import Text, column, select, table

from tareas.errors import UnavailableError
from tareas.store.engine.transaction import Transaction

VERSION_TABLE = "tareas_version"
_FORMAT = select(column("version_num", Text)).select_from(table(VERSION_TABLE))
# No migration starts until every beat and worker has been silent for longer than this. So one that comes back
# always looks before it acts, while a busy one pays for a single statement in each second.
_TRUSTED_FOR = timedelta(seconds=1)


class FormatError(UnavailableError):
    """The database works, but this process must not use it until an upgrade is complete."""


def newer_format(label: str, found: str) -> FormatError:
    return FormatError(
        f"The database {label} has format {found}, from a newer Tareas, so this process takes no work. "
        "Upgrade this one and restart it."
    )


class FormatCheck:
    def __init__(self, label: str) -> None:
        self._label = label
        # None until the process has found the tables in its own format.
        self.expected: str | None = None
        self._passed_at: datetime | None = None

    def require(self, tx: Transaction) -> None:
        # By the database's clock, which goes on while this machine sleeps.
        if not self.expected or (self._passed_at and abs(tx.now - self._passed_at) < _TRUSTED_FOR):
            return
        row = tx.run(_FORMAT, {})
        if row and row[0] > self.expected:
            raise newer_format(self._label, row[0])
        self._passed_at = tx.now
