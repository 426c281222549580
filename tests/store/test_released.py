"""What a release has stored opens whole, and its parked run goes on."""

import gzip
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config

from tareas.operations.config.sync import sync
from tareas.operations.runs import inbox
from tareas.operations.transfer import backups
from tareas.operations.transfer.importing import import_tasks
from tareas.store import migrate
from tareas.store.engine.database import Database
from tests.support.model_server import text

FOLDER = Path(__file__).with_name("released")
RELEASED = sorted(FOLDER.glob("*.sql"))
CRONTAB = "HOME=/srv\nLOGNAME=cron\n0 9 * * * date\n"
ONESHOT = '[[scheduler.tasks]]\nname = "Once"\nschedule = "in 1h"\nprompt = "Hello"\nmodel = "script"\n'


def restore(url, dump, more=()):
    config = Config()
    config.set_main_option("script_location", str(Path(migrate.__file__).with_name("migrations")))
    database = Database(url)
    with database.write() as tx:
        config.attributes["connection"] = tx.connection
        command.upgrade(config, dump.stem)
        for statement in [*dump.read_text().split(";\n")[:-1], *more]:
            tx.connection.connection.cursor().execute(statement)
        # The request was written long ago, and must still be open.
        tx.connection.exec_driver_sql(
            "UPDATE approvals SET expires_at = '2999-01-01 00:00:00.000000+00:00' WHERE status = 'pending'"
        )
    database.close()


def test_the_present_format_is_among_them():
    assert RELEASED[-1].stem == migrate.HEAD


def stand_in_for_the_old_home(bench):
    """Work that may have files waits for the home that has them."""
    for (host,) in bench.sql("SELECT DISTINCT host FROM runs WHERE host IS NOT NULL"):
        (bench.home / "host-id").write_text(host)


@pytest.mark.parametrize("dump", RELEASED, ids=lambda dump: dump.stem)
def test_a_released_database_opens_and_its_parked_run_resumes(bench, database_url, model, dump):
    restore(database_url or f"sqlite:///{bench.home}/tareas.db", dump)
    bench.configure(ONESHOT)
    parked, paused = bench.scheduler.list()
    assert (parked.cron, parked.timezone, parked.max_steps, parked.blocked) == (
        "0 9 * * 1-5",
        "Europe/Madrid",
        7,
        True,
    )
    assert (paused.status, paused.trusted) == ("paused", True)
    assert bench.scheduler.resume(paused.id).next_run_at
    assert [grant.command for grant in bench.scheduler.grants()] == ["echo first"]
    assert [(run.task_name, run.output) for run in bench.scheduler.runs()] == [
        ("Parked", None),
        ("Once", "Hello"),
    ]
    [earlier] = (run for run in bench.scheduler.runs() if run.output)
    assert bench.scheduler.runs(search=earlier.output) == [earlier]
    # Results from before there were marks count as read.
    unread = int(dump.stem >= "0034")
    assert inbox.count_unread(bench.ctx) == unread
    assert sync(bench.ctx).added == []

    stand_in_for_the_old_home(bench)
    model.replies(text("Two."))
    [run] = bench.scheduler.runs(parked.id)
    for expected in ("echo second", "true"):
        [approval] = bench.scheduler.approvals()
        assert "*" not in "".join(approval.suggested_rules)
        assert bench.scheduler.approve(approval.id).command == expected
        run = bench.resume(run)
    assert (run.status, run.output) == ("succeeded", "Two.")
    assert inbox.count_unread(bench.ctx) == unread + 1
    assert [result.splitlines()[-1] for result in model.requests[0].results] == ["first", "second"]


@pytest.mark.parametrize("packed", sorted(FOLDER.glob("*.backup.gz")), ids=lambda file: file.name)
def test_a_released_backup_restores_and_its_events_go_on(bench, tmp_path, packed):
    (file := tmp_path / "backup").write_bytes(gzip.decompress(packed.read_bytes()))
    backups.restore(bench.ctx, file)
    scheduler = bench.scheduler
    stand_in_for_the_old_home(bench)
    [watched], [waiting] = scheduler.runs("Watcher"), scheduler.runs("Follower")
    assert scheduler.read_file(watched, "r.csv") == b"a,1\n"
    assert bench.resume(waiting).status == "queued"
    scheduler.resume("Follower")
    assert bench.resume(waiting).output == "follows Seen"
    assert bench.work(scheduler.get("Watcher")).status == "skipped"
    assert not scheduler.webhook("Watcher").new
    assert (scheduler.get("Calendar").max_runs, scheduler.get("Calendar").holidays) == (3, "ES-MD")
    assert import_tasks(bench.ctx, "crontab", CRONTAB).added == []


@pytest.mark.parametrize("export", sorted(FOLDER.glob("*.toml")), ids=lambda file: file.name)
def test_a_released_export_is_imported_with_its_chain(site, export):
    watcher, follower, calendar = site.scheduler.import_tasks("tareas", export, trusted=True).added
    assert (watcher.only_if_changed, follower.variables, calendar.max_runs) == (True, {"WORD": "follows"}, 3)
    assert [task.id for task in site.scheduler.get(watcher).followers] == [follower.id]
