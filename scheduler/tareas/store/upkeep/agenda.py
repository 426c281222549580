"""When beat next has something to do, and how it hears of a change before then."""

import time
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, ScalarSelect, bindparam, select

from tareas.store.deliveries.delivery_order import PATIENCE, has_its_turn
from tareas.store.engine.backend import Watch
from tareas.store.engine.database import Database, Transaction
from tareas.store.schema import approvals, deliveries, runs, tasks
from tareas.store.schema.columns import Instant

_AFTER_FAULT_SECS = 1.0


class Agenda(NamedTuple):
    """The earliest time at which each kind of work falls due."""

    fire: datetime | None
    publish: datetime | None
    lease: datetime | None
    approval: datetime | None
    overdue: datetime | None
    delivery: datetime | None


def _earliest(column: ColumnElement[datetime], *which: ColumnElement[bool]) -> ScalarSelect[datetime]:
    return select(column).where(column.is_not(None), *which).order_by(column).limit(1).scalar_subquery()


_AGENDA = select(
    _earliest(tasks.c.next_run_at, tasks.c.seq.not_in(bindparam("set_aside", expanding=True))),
    _earliest(runs.c.ready_at),
    _earliest(runs.c.lease_until),
    _earliest(approvals.c.alarm_at),
    _earliest(tasks.c.overdue_at),
    _earliest(
        deliveries.c.not_before,
        deliveries.c.channel.not_in(bindparam("busy", expanding=True)),
        has_its_turn(bindparam("patient_since", type_=Instant())),
    ),
)


def read(tx: Transaction, set_aside: Collection[int], busy_channels: Collection[str]) -> Agenda:
    values = {"set_aside": list(set_aside), "busy": list(busy_channels), "patient_since": tx.now - PATIENCE}
    return Agenda(*tx.execute(_AGENDA, values).one())


class Changes:
    """Notices other processes' commits, and outlasts the loss of its connection."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._watch: Watch | None = None

    def wait(self, seconds: float) -> bool:
        """Sleep for up to `seconds`. True if something may have changed since the last call."""
        try:
            if self._watch is None:
                self._watch = self._database.watch()
                return True
            return self._watch.wait(seconds)
        except Exception:
            # Whatever is wrong with the database, the next tick meets it and reports it.
            self.close()
            time.sleep(min(seconds, _AFTER_FAULT_SECS))
            return True

    def close(self) -> None:
        watch, self._watch = self._watch, None
        if watch is not None:
            with suppress(Exception):
                watch.close()
