"""SQLite has no statistics, so the shape and age of its indexes decide which one it takes."""

import pytest

from tareas.store.ledger.daily_totals import TOTAL_SCOPES
from tareas.store.schema.ledger_tables import COSTLY


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM runs WHERE task_id = 'a'",
        "SELECT count(*) FROM runs WHERE task_id = 'a' AND status = 'queued'",
        "SELECT queue FROM runs WHERE task_id IN (SELECT value FROM json_each('[]'))",
        "UPDATE runs SET trusted = false WHERE task_id = 'a'",
    ],
)
def test_unfinished_runs_are_found_without_reading_the_history(sqlite_site, query):
    with sqlite_site.ctx.db.read() as tx:
        plan = tx.connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {query} AND finished_at IS NULL").all()
    assert "runs_unfinished" in plan[0].detail


@pytest.mark.parametrize(
    ("query", "index"),
    [
        ("scheduled_tasks WHERE reload_hold IS NOT NULL ORDER BY seq", "tasks_reload_hold"),
        ("scheduled_tasks WHERE former_config_path IS NOT NULL", "tasks_former_config"),
        ("removed_tasks WHERE file IS NOT NULL ORDER BY seq DESC", "removed_tasks_from_config"),
        ("removed_tasks WHERE name = 'a' ORDER BY seq DESC LIMIT 1", "removed_tasks_name"),
    ],
)
def test_held_and_removed_tasks_are_found_without_reading_every_task(sqlite_site, query, index):
    with sqlite_site.ctx.db.read() as tx:
        plan = tx.connection.exec_driver_sql(f"EXPLAIN QUERY PLAN SELECT * FROM {query}").all()
    assert index in plan[0].detail


@pytest.mark.parametrize(
    ("condition", "lookup"),
    [(f"scope IN {('a', *TOTAL_SCOPES)}", "(scope=? AND day=?)"), (f"({COSTLY})", "days_costly")],
)
def test_budgets_are_checked_without_reading_every_tasks_day(sqlite_site, condition, lookup):
    query = f"SELECT scope, tokens, cost FROM days WHERE day = '2026-01-01' AND {condition}"
    with sqlite_site.ctx.db.read() as tx:
        plan = tx.connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {query}").all()
    assert lookup in plan[0].detail
