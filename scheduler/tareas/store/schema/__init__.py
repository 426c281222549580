"""The tables. A change here needs a migration; a test compares the two."""

# ruff: noqa: F401
# mypy: implicit-reexport
from tareas.store.schema.approval_tables import approvals, grants
from tareas.store.schema.delivery_tables import deliveries, listeners
from tareas.store.schema.journal_tables import diffs, files, steps
from tareas.store.schema.ledger_tables import daily_totals, events
from tareas.store.schema.parts import metadata
from tareas.store.schema.people_tables import people, read_marks, readers, server_logins, sessions
from tareas.store.schema.run_tables import IS_RESULT, NO_TRIAL, inputs, runs
from tareas.store.schema.service_tables import models, processes, requests, restores, troubles
from tareas.store.schema.snapshot_tables import IS_KEPT, snapshots
from tareas.store.schema.task_tables import finished_oneshots, removed_tasks, tasks
from tareas.store.schema.webhook_tables import webhook_receipts
