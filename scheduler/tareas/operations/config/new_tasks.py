"""Stores the config file's new tasks in batches, since a file may hold very many."""

from functools import partial
from typing import Any

from tareas.operations.context import Context
from tareas.operations.definitions import definitions
from tareas.schedules import Schedule
from tareas.store.engine.database import Transaction
from tareas.store.ledger import audit
from tareas.store.tasks import tasks
from tareas.task.definition import Definition

_BATCH = 1000


class NewTasks:
    def __init__(self, ctx: Context, tx: Transaction, path: str) -> None:
        self._ctx, self._tx, self._path = ctx, tx, path
        self._rows: list[dict[str, Any]] = []

    def add(self, definition: Definition, schedule: Schedule, *, paused: bool) -> str:
        """Returns the task's id. It may not be stored until `flush`."""
        row = definitions.new_row(definition, schedule, self._tx.now)
        # With every key, since the rows of a batch are inserted together.
        row = {"paused_at": None, "paused_run_at": None} | (
            definitions.as_paused(row, self._tx.now) if paused else row
        )
        self._rows.append(row | {"source": "config", "config_path": self._path})
        if len(self._rows) == _BATCH:
            self.flush()
        return str(row["id"])

    def flush(self) -> None:
        rows, self._rows = self._rows, []
        if rows:
            tasks.add(self._tx, rows)
            events = [("created", row, "trusted" if row["trusted"] else None) for row in rows]
            events += [("paused", row, "It starts paused.") for row in rows if row["paused_at"]]
            event = partial(self._ctx.event, self._tx)
            audit.add(self._tx, [event(action, row["id"], row["name"], why) for action, row, why in events])
