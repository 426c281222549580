"""Holds everything in the copy that an upgrade keeps, as a restore would.

An older release opens that copy as it is, and nobody knows yet what will have run by then. So every task is
paused. The first releases cannot hold a run, so unfinished runs are cancelled.
"""

import sqlite3
from datetime import UTC, datetime

from tareas.store.schema.columns import instant_text

_WHY = "This database is the copy from before an upgrade, after which the run may have gone on."
_QUEUED_OR_RUNNING = (
    *("ready_at", "published_at", "lease_until", "held", "line", "waiting_since"),
    *("calling", "reserved_tokens", "reserved_cost"),
)


def hold(copy: sqlite3.Connection) -> None:
    """The copy may have any earlier format, so a column that it lacks is left out."""
    now = instant_text(datetime.now(UTC))

    def columns(table: str) -> set[str]:
        return {name for (name,) in copy.execute("SELECT name FROM pragma_table_info(?)", [table])}

    def change(table: str, where: str, **values: object) -> None:
        known = columns(table)
        assignments = ", ".join(f"{name} = :{name}" for name in values if name in known)
        if assignments:
            copy.execute(f"UPDATE {table} SET {assignments} WHERE {where}", values)

    with copy:
        marks = {"paused_at": now, "paused_by_agent": False, "pause_guarded": True, "paused_by_reload": False}
        if "paused_by_reload" in columns("scheduled_tasks"):
            change("scheduled_tasks", "paused_by_reload", **marks)
        copy.execute("UPDATE scheduled_tasks SET paused_run_at = next_run_at WHERE status = 'active'")
        change("scheduled_tasks", "status = 'active'", status="paused", next_run_at=None, **marks)

        unfinished = "run_id IN (SELECT id FROM runs WHERE finished_at IS NULL)"
        change("steps", f"{unfinished} AND status = 'started'", status="interrupted", finished_at=now)
        change("approvals", "status = 'pending'", status="cancelled", alarm_at=None, decided_at=now)
        ended = {"status": "cancelled", "finished_at": now, "reason": _WHY}
        change("runs", "finished_at IS NULL", **ended, **dict.fromkeys(_QUEUED_OR_RUNNING))
        if columns("restores"):
            copy.execute("INSERT INTO restores (at) VALUES (?)", [now])
    # The file is renamed without its log. Closing would do this too, but says nothing if the disk is full.
    copy.execute("PRAGMA wal_checkpoint(TRUNCATE)")
