"""The config file sets its own tasks, all or nothing, and leaves every other task alone."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tareas import InputError
from tareas.config.tasks import read_tasks
from tareas.errors import ConfigError
from tareas.operations.config.sync import sync
from tareas.operations.transfer.exporting import export
from tareas.operations.transfer.importing import import_tasks
from tests.support.site import now


def entry(name, schedule="daily at 9am", more=""):
    fixed = f'prompt = "Hi, {name}"\nmodel = "script"'
    return f'[[scheduler.tasks]]\nname = "{name}"\nschedule = "{schedule}"\n{fixed}\n{more}\n'


def synced(site, *parts):
    site.configure("".join(parts))
    return sync(site.ctx)


def test_tasks_are_added_changed_and_removed_by_name(bench):
    own = bench.create(name="gone")
    synced(bench, entry("kept"), entry("changed"), entry("gone"))
    before = bench.scheduler.get("changed")
    report = synced(bench, entry("new"), entry("changed", "weekly"), entry("kept"))
    assert (report.added, report.updated, report.removed, report.unchanged) == (
        ["new"],
        ["changed"],
        ["gone"],
        1,
    )
    after = bench.scheduler.get("changed")
    assert (after.id, after.cron, after.source) == (before.id, "0 0 * * 0", "config")
    assert bench.scheduler.get("gone") == own


def test_an_unchanged_task_keeps_its_pause_and_its_missed_run(bench):
    synced(bench, entry("paused"), entry("missed"), entry("soon", "in 2h"))
    bench.scheduler.pause("paused")
    bench.sql(
        "UPDATE scheduled_tasks SET next_run_at = :at WHERE name = 'missed'", at=now() - timedelta(days=3)
    )
    before = bench.scheduler.list()
    sync(bench.ctx)
    assert bench.scheduler.list() == before
    assert [(run.task_name, run.late) for run in bench.fire()] == [("missed", True)]


def test_paused_in_the_file_is_how_a_task_is_first_stored(bench):
    tasks = entry("a"), entry("b", more="paused = true"), entry("c", "in 2h", 'paused = "true"')
    synced(bench, *tasks)
    assert [task.status for task in bench.scheduler.list()] == ["active", "paused", "paused"]
    assert [run.task_name for run in bench.fire(now() + timedelta(days=2))] == ["a"]
    assert bench.scheduler.resume("c").next_run_at
    assert synced(bench, *tasks).unchanged == 3
    assert bench.scheduler.get("c").status == "active"
    with pytest.raises(ConfigError, match='task "d": paused: '):
        synced(bench, entry("d", more='paused = "later"'))


def test_an_export_keeps_a_pause_in_a_config_file_and_through_an_import(bench):
    made = [bench.create(name=name, prompt=name) for name in ("going", "stopped")]
    bench.scheduler.pause("stopped")
    exported = export(bench.ctx)
    assert exported.warnings == []
    assert import_tasks(bench.ctx, "tareas", exported.toml).added == []
    for task in made:
        bench.scheduler.delete(task)
    imported = import_tasks(bench.ctx, "tareas", exported.toml, dry_run=True).added
    assert [task.status for task in imported] == ["paused", "paused"]
    synced(bench, exported.toml)
    assert [task.status for task in bench.scheduler.list()] == ["active", "paused"]


def test_a_change_to_something_else_keeps_the_next_run(bench):
    synced(bench, entry("soon", "in 2h"))
    due = bench.scheduler.get("soon").next_run_at
    assert synced(bench, entry("soon", "in 2h", "trusted = true")).updated == ["soon"]
    assert bench.scheduler.get("soon").next_run_at == due


@pytest.mark.parametrize("once", [entry("once", "in 2h"), entry("once", more="oneshot = true")])
def test_a_finished_oneshot_runs_again_only_with_a_new_schedule(bench, once):
    synced(bench, once)
    bench.resume(*bench.fire(now() + timedelta(days=2)))
    for _ in range(2):
        assert (sync(bench.ctx).added, bench.scheduler.list()) == ([], [])
    assert synced(bench, entry("once", "in 3h")).added == ["once"]


def test_a_oneshot_in_the_past_is_left_out_only_if_it_is_new(bench):
    soon = (now() + timedelta(hours=1)).replace(microsecond=0)
    synced(bench, entry("known", soon.isoformat()))
    # As if it had been synchronised before its time, long ago.
    past = entry("known", "2020-01-01T09:00:00Z")
    bench.configure(past)
    [written] = read_tasks(bench.ctx.settings, now())
    bench.sql(
        "UPDATE scheduled_tasks SET schedule = :schedule, digest = :digest",
        schedule=written.definition.schedule,
        digest=written.definition.digest(),
    )
    report = synced(bench, past, entry("new", "2020-01-01T09:00:00Z"))
    assert [task.name for task in bench.scheduler.list()] == ["known"]
    [warning] = report.warnings
    assert '"new"' in warning and "in the past" in warning


def test_a_new_zone_reschedules_the_tasks_that_inherit_it(bench):
    tasks = entry("inherits"), entry("own", more='timezone = "UTC"')
    synced(bench, *tasks)
    assert synced(bench, '[scheduler]\ntimezone = "Asia/Tokyo"\n', *tasks).updated == ["inherits"]
    assert [task.next_run_at.hour for task in bench.scheduler.list()] == [0, 9]


@pytest.mark.parametrize("broken", [entry("new") + entry("bad", "sometimes"), "[[scheduler.tasks", None])
def test_a_broken_or_missing_file_changes_nothing(bench, broken):
    synced(bench, entry("kept"))
    bench.configure(broken or "")
    if broken is None:
        bench.config_path.unlink()
    with pytest.raises(ConfigError, match=r"config\.toml"):
        sync(bench.ctx)
    bench.configure("")
    assert [task.name for task in bench.scheduler.list()] == ["kept"]


def test_a_config_task_is_edited_only_in_its_file(bench):
    synced(bench, entry("kept"))
    for action in (
        lambda: bench.scheduler.edit("kept", prompt="Bye"),
        lambda: bench.scheduler.delete("kept"),
    ):
        with pytest.raises(InputError, match=str(bench.config_path)):
            action()
    assert bench.scheduler.pause("kept").status == "paused"


def test_syncs_at_the_same_time_add_each_task_once(bench):
    bench.configure("".join(entry(f"task {n}") for n in range(50)))
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(sync, [bench.ctx] * 4))
    assert sorted(len(report.added) for report in reports) == [0, 0, 0, 50]


@pytest.mark.parametrize("database", ["sqlite"])
def test_beat_syncs_when_it_starts_unless_told_not_to_or_the_file_is_broken(cluster):
    for config in (
        entry("first"),
        "[scheduler]\nsync_on_start = false\n" + entry("second"),
        entry("bad", "?"),
    ):
        cluster.configure(config)
        beat = cluster.start_beat()
        assert beat.terminate() == 0
        assert [task.name for task in cluster.scheduler.list()] == ["first"]
    assert 'task "bad"' in beat.log


def test_respelling_a_finished_oneshot_does_not_run_it_again(bench):
    synced(bench, entry("once", "in 2h"))
    bench.resume(*bench.fire(now() + timedelta(days=1)))
    assert synced(bench, entry("once", "In  2h")).added == []
