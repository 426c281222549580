"""Pruning needs little room, gives space back, and leaves nothing of a run or a task behind."""

import shutil
from contextlib import closing
from datetime import timedelta

import pytest

from tareas.store.engine.database import Database
from tareas.store.upkeep import pruning
from tareas_beat.jobs.pruner import Pruner
from tareas_workers.workspace.left_folders import LeftFolders
from tests.support.site import now

on_sqlite = pytest.mark.parametrize("database", ["sqlite"])
MEGABYTE = 1024**2
STEP = (
    "(run_id, number, position, kind, status, attempt, started_at, text, {}) "
    "VALUES (:id, 9, 0, 'tool', 'done', 1, :at, '', :text)"
)
LARGE = {
    "input": "INSERT INTO run_inputs (run_id, text) VALUES (:id, :text)",
    "output": "UPDATE runs SET output = :text WHERE id = :id",
    "whole output": f"INSERT INTO steps {STEP.format('whole_output')}",
    "image": f"INSERT INTO steps {STEP.format('images')}",
    "diff": "INSERT INTO run_diffs (run_id, digest, content) VALUES (:id, '', :data)",
    "file": "INSERT INTO run_files (run_id, name, size, content) VALUES (:id, 'f', 0, :data)",
}


def old_runs(site, kinds):
    """A run of a megabyte for each."""
    task, at = site.create(model="script"), now() - timedelta(days=31)
    for kind in kinds:
        run = site.scheduler.cancel(site.scheduler.run(task))
        timed = {"at": at} if ":at" in LARGE[kind] else {}
        site.sql(LARGE[kind], id=run.id, text="é" * (MEGABYTE // 2), data=bytes(MEGABYTE), **timed)
    site.sql("UPDATE runs SET finished_at = :at", at=at)


def test_a_batch_is_bounded_by_bytes_wherever_a_run_keeps_them(site):
    old_runs(site, [*LARGE])
    for left in (4, 2, 0):
        with site.ctx.db.write() as tx:
            assert pruning.prune_runs(tx, None, tx.now, 500)
        assert len(site.scheduler.runs()) == left


@on_sqlite
def test_the_files_never_grow_by_much_and_end_small_while_another_process_goes_on(site):
    def size():
        return sum(file.stat().st_size for file in site.home.glob("tareas.db*"))

    old_runs(site, ["input"] * 20)
    with closing(Database(site.ctx.settings.database_url)) as other:
        job, sizes = Pruner(site.ctx), [size()]
        for _ in range(25):
            job.run()
            other.check()
            sizes.append(size())
    assert max(sizes) == sizes[0] > 20 * MEGABYTE
    assert sizes[-1] < 2 * MEGABYTE
    assert site.sql("PRAGMA integrity_check") == [("ok",)]


@on_sqlite
def test_pruning_waits_while_a_long_reader_keeps_the_log_from_being_emptied(site):
    job = Pruner(site.ctx)
    with closing(Database(site.ctx.settings.database_url)) as other, other.read() as backup:
        backup.connection.exec_driver_sql("SELECT count(*) FROM runs").all()
        old_runs(site, ["input"] * 9)
        job.run()
        assert len(site.scheduler.runs()) == 9
    job.run()
    assert len(site.scheduler.runs()) == 7


def test_the_audit_rows_of_a_run_go_with_it_and_those_of_its_grant_stay(bench):
    gone = bench.work(task := bench.create("$ false", model="script"))
    bench.scheduler.approve(gone.approvals[0].id, always=True)
    bench.resume(gone)
    waiting = bench.work(bench.create("$ true", name="asking", model="script"))
    with bench.ctx.db.write() as tx:
        pruning.prune_runs(tx, None, tx.now, 100)
        pruning.prune_the_rest(tx, tx.now, 100)
    actions = "SELECT action FROM audit_events WHERE task_id = :id ORDER BY seq"
    assert bench.sql(actions, id=task.id) == [("created",), ("granted",)]
    assert bench.sql(actions, id=waiting.task_id) == [("created",), ("started",), ("asked",)]


def test_a_conversation_is_kept_until_its_reply_is_over(site):
    def prune():
        site.sql("UPDATE runs SET finished_at = :at WHERE finished_at IS NOT NULL", at=now() - timedelta(31))
        Pruner(site.ctx).run()
        return {run.id for run in site.scheduler.runs()}

    scheduler, task = site.scheduler, site.create(model="openai:gpt-4o")
    scheduler.cancel(scheduler.run(task))
    first = scheduler.cancel(scheduler.run(task))
    second = scheduler.cancel(scheduler.reply(first, "Why?"))
    waiting = scheduler.reply(second, "Mend it.")
    assert prune() == {first.id, second.id, waiting.id}
    scheduler.cancel(waiting)
    assert prune() == set()


def test_a_removed_tasks_folder_goes_with_the_task_unless_it_holds_files(site):
    tasks = {name: site.create(name=name) for name in ("empty", "full", "linked", "removed", "living")}
    folders = {name: site.home / "work" / task.id for name, task in tasks.items()}
    for folder in (*folders.values(), site.home / "work" / "mine"):
        (folder / "inner").mkdir(parents=True)
    (folders["full"] / "report.txt").touch()
    (folders["linked"] / "link").symlink_to(folders["living"])
    for name in ("empty", "full", "linked"):
        site.scheduler.delete(tasks[name])
    with site.ctx.db.write() as tx:
        pruning.prune_the_rest(tx, tx.now, 100)
    site.scheduler.delete(tasks["removed"])

    (left := LeftFolders()).sweep(site.ctx)
    assert [name for name, folder in folders.items() if not (folder / "inner").exists()] == ["empty"]
    assert len([*(site.home / "work").iterdir()]) == 5
    assert [name for name, folder in folders.items() if str(folder) in left.warning] == ["full", "linked"]
    shutil.rmtree(folders["full"])
    (folders["linked"] / "link").unlink()
    left.sweep(site.ctx)
    assert left.warning is None
