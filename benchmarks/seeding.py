"""Fills a database quickly, by having it copy rows that Tareas itself wrote."""

from datetime import UTC, datetime

import psycopg

from tareas.store.schema import metadata
from tareas.store.schema.columns import instant_text

PROMPT = "Look over the system's health and report any problem in a sentence.\n$ echo $((6 * 7))"
# Only a shell that ran the command can have made this of it.
PROOF = "42"

_SQLITE_UUID = "lower({})".format(" || '-' || ".join(f"hex(randomblob({size}))" for size in (4, 2, 2, 2, 6)))


def far_hour():
    """An hour of the UTC day that no benchmark lives to see."""
    return (datetime.now(UTC).hour + 12) % 24


def instant(timestamp):
    return datetime.fromtimestamp(timestamp, UTC)


def store_tasks(site, count, *, due=None):
    """Daily trusted tasks. With `due`, that timestamp is their next run."""
    first = site.create(PROMPT, name="task", schedule=f"0 {far_hour()} * * *", trusted=True)
    changes = {"id": "c.task", "name": "'task ' || c.n"}
    if due:
        changes["next_run_at"] = f"'{instant_text(instant(due))}'"
    _copy(site, count, {"scheduled_tasks": (f"id = '{first.id}'", changes)})
    site.sql("DELETE FROM scheduled_tasks WHERE id = :id", id=first.id)
    settle(site)


def store_waiting_runs(site, approval, count):
    """Copies of a run that waits for `approval`, each with its own task, journal and approval."""
    name, of_run = "'task ' || c.n", f"run_id = '{approval.run_id}'"
    of_task = {"task_id": "c.task", "task_name": name}
    tables = {
        "scheduled_tasks": (f"id = '{approval.task_id}'", {"id": "c.task", "name": name}),
        "runs": (f"id = '{approval.run_id}'", {"id": "c.run", **of_task}),
        "steps": (of_run, {"run_id": "c.run"}),
        "approvals": (of_run, {"id": "c.approval", "run_id": "c.run", **of_task}),
    }
    _copy(site, count, tables, ids=("task", "run", "approval"))
    settle(site)


def settle(site):
    """Do now the upkeep that an installation would have done while it grew to this size."""
    if site.ctx.db.postgres:
        with psycopg.connect(site.ctx.settings.database_url, autocommit=True) as connection:
            filled = (t for t in metadata.tables if connection.execute(f"SELECT 1 FROM {t} LIMIT 1").rowcount)
            connection.execute(f"VACUUM ANALYZE {', '.join(filled)}")
            connection.execute("CHECKPOINT")
    else:
        with site.ctx.db.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def _copy(site, count, tables, ids=("task",)):
    with site.ctx.db.write() as tx:
        run = tx.connection.exec_driver_sql
        if not tx.postgres:
            run("PRAGMA cache_size = -500000")
        uuid = "gen_random_uuid()::text" if tx.postgres else _SQLITE_UUID
        run(
            "CREATE TEMPORARY TABLE copies AS WITH RECURSIVE numbers(n) AS "
            f"(SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count}) "
            f"SELECT n, {', '.join(f'{uuid} AS {name}' for name in ids)} FROM numbers"
        )
        for table, (which, changes) in tables.items():
            columns = [column.name for column in metadata.tables[table].columns if column.name != "seq"]
            values = ", ".join(changes.get(column, f"t.{column}") for column in columns)
            run(
                f"INSERT INTO {table} ({', '.join(columns)}) "
                f"SELECT {values} FROM {table} t CROSS JOIN copies c WHERE t.{which}"
            )
        run("DROP TABLE copies")
        tx.wake_beat()


def count_rows(site, rows):
    """`rows` is what follows FROM. Unlike `site.sql`, this takes no lock and does not wake beat."""
    with site.ctx.db.read() as tx:
        return tx.connection.exec_driver_sql(f"SELECT count(*) FROM {rows}").scalar_one()


def confirm_runs(site, count):
    """That so many runs ended, each after two replies and one command whose output reached the answer."""
    good = f"status = 'succeeded' AND crashes = 0 AND substr(output, length(output) - 1) = '{PROOF}'"
    journal = "(SELECT count(*) FROM steps WHERE run_id = runs.id AND status = 'done') = 3"
    bad = site.sql(
        "SELECT status, reason, output FROM runs "
        f"WHERE finished_at IS NOT NULL AND ({good} AND {journal}) IS NOT TRUE"
    )
    assert not bad, f"{len(bad)} runs went wrong, such as {bad[0]}"
    ended = count_rows(site, "runs WHERE finished_at IS NOT NULL")
    assert ended >= count, f"Only {ended} of {count} runs ended"
