"""Processes of two releases never work on one database."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from tareas import TareasError
from tareas.config import load_settings
from tareas.operations.context import Context, local_actor
from tareas.operations.health import health, status
from tareas.operations.transfer import after_restore
from tareas.store import migrate
from tareas.store.engine.database import Database
from tareas.store.upkeep import upgrade_copy
from tests.store.test_released import FOLDER, RELEASED, restore
from tests.support.servers import wait_for

on_sqlite = pytest.mark.parametrize("database", ["sqlite"])
WORKER = (
    "INSERT INTO processes (id, role, name, seen_at, silent_at, queues) "
    "VALUES ('w', 'worker', 'attic:41', '2026-01-01 00:00:00+00:00', '2999-01-01 00:00:00+00:00', 'tareas')"
)


@pytest.fixture
def old(request, database, tmp_path, monkeypatch):
    """A context on the first release's tables."""
    monkeypatch.setattr(migrate, "_PATIENCE_SECS", 0)
    url = f"sqlite:///{tmp_path}/old.db"
    if database == "postgres":
        url = request.getfixturevalue("postgres").new_database()
    restore(url, FOLDER / "0001.sql")
    monkeypatch.setenv("TAREAS_DATABASE_URL", url)
    with closing(Context.connect(load_settings(), local_actor("cli"))) as ctx:
        yield ctx


def sql(ctx, statement):
    with ctx.db.write() as tx:
        result = tx.connection.exec_driver_sql(statement)
        return result.scalar() if result.returns_rows else None


def test_nothing_is_migrated_while_an_older_worker_is_heard(old):
    sql(old, WORKER)
    found = status.status(old)
    [problem] = found.problems
    assert found.database.awaits_upgrade
    assert "still uses it: the worker attic:41." in problem
    assert [trouble.title for trouble in health.troubles(old)] == ["An upgrade is not complete."]
    assert sql(old, "SELECT version_num FROM tareas_version") == "0001"

    sql(old, "UPDATE processes SET silent_at = seen_at")
    said = []
    old.migrate(said.append)
    assert sum("step" in line for line in said) == int(migrate.HEAD) - 1
    assert sql(old, "SELECT version_num FROM tareas_version") == migrate.HEAD


@pytest.mark.parametrize("database", ["postgres"])
def test_an_older_program_without_a_heartbeat_is_found_by_its_connection(old):
    with (
        psycopg.connect(old.settings.database_url, application_name="tareas"),
        pytest.raises(TareasError, match="what is connected from"),
    ):
        old.migrate()


@pytest.mark.parametrize("database", ["postgres"])
def test_a_migration_may_work_in_python_for_longer_than_other_transactions(old):
    with old.db.write() as tx:
        limits, ask = [], "SHOW idle_in_transaction_session_timeout"
        migrate.migrate_within(
            tx, old.db, lambda _: limits.append(tx.connection.exec_driver_sql(ask).scalar())
        )
    assert limits[-1] == "10min"


@on_sqlite
def test_an_older_program_without_a_heartbeat_is_found_by_its_open_file(old):
    program = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, old.db.file], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(TareasError, match=f"process {holder.pid} "):
            old.migrate()
    old.migrate()


@on_sqlite
def test_a_private_copy_is_kept_first_and_without_one_nothing_is_migrated(old):
    (blocked := old.settings.home / "old.db.format-0001").mkdir(parents=True)
    with pytest.raises(TareasError, match="was not upgraded, because its copy"):
        old.migrate()
    assert sql(old, "SELECT version_num FROM tareas_version") == "0001"
    blocked.rmdir()
    with closing(sqlite3.connect(old.db.file, isolation_level=None)) as bare:
        bare.executescript("PRAGMA auto_vacuum = NONE; VACUUM")

    old.migrate()
    [copy] = old.settings.home.glob("old.db*")
    assert copy.stat().st_mode & 0o777 == 0o600
    with closing(Database(f"sqlite:///{copy}")) as kept, kept.read() as tx:
        assert migrate.revision(tx.connection) == "0001"
        assert tx.connection.exec_driver_sql("SELECT count(*) FROM grants").scalar() == 1
    assert sql(old, "PRAGMA auto_vacuum") == 2


@on_sqlite
def test_the_copy_holds_nothing_that_could_run_again(old):
    old.migrate()
    [copy] = old.settings.home.glob("old.db*")
    with closing(sqlite3.connect(copy)) as kept:
        assert set(kept.execute("SELECT status, next_run_at FROM scheduled_tasks")) == {("paused", None)}
        assert set(kept.execute("SELECT status FROM runs")) == {("succeeded",), ("cancelled",)}
        assert set(kept.execute("SELECT status FROM approvals")) == {("approved",), ("cancelled",)}
    assert sql(old, "SELECT count(*) FROM runs WHERE status = 'waiting'") == 1


@on_sqlite
@pytest.mark.parametrize("dump", RELEASED[-2:], ids=lambda dump: dump.stem)
def test_a_copy_of_a_later_format_is_held_as_that_release_would_after_a_restore(bench, dump):
    restore(f"sqlite:///{bench.home}/tareas.db", dump)
    with closing(sqlite3.connect(bench.home / "tareas.db")) as copy:
        upgrade_copy.hold(copy)
    assert {task.status for task in bench.scheduler.list()} == {"paused"}
    assert [run.status for run in bench.scheduler.runs()] == ["cancelled", "succeeded"]
    waiting = [task.name for task in after_restore.resume_repeating(bench.ctx).waiting]
    assert waiting == (["Parked"] if dump.stem >= "0015" else [])
    assert bench.scheduler.resume("Parked").next_run_at


@on_sqlite
def test_new_processes_that_start_together_do_not_take_each_other_for_old_ones(old):
    old.close()
    command = [sys.executable, "-c", "import tareas; tareas.Scheduler.from_config().list()"]
    children = [subprocess.Popen(command) for _ in range(3)]
    assert [child.wait() for child in children] == [0, 0, 0]


@pytest.fixture
def newer(bench):
    """Changes the format as another process would. The next test gets the same PostgreSQL database."""
    with closing(Context.connect(bench.ctx.settings, local_actor("cli"))) as other:
        yield lambda: sql(other, "UPDATE tareas_version SET version_num = '9999'")
        sql(other, f"UPDATE tareas_version SET version_num = '{migrate.HEAD}'")


def test_a_running_process_that_finds_newer_tables_takes_no_work(bench, marker, newer):
    run = bench.scheduler.run(bench.create(f"$ touch {marker}", model="script", trusted=True))
    newer()

    def notices():
        try:
            bench.scheduler.list()
        except TareasError as error:
            return str(error)

    assert "format 9999, from a newer Tareas" in wait_for(notices)
    for work in (lambda: bench.resume(run), bench.fire, bench.create):
        with pytest.raises(TareasError, match="newer Tareas"):
            work()
    assert not marker.exists()
