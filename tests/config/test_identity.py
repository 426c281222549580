"""A config task stays the same task through a rename, an absence, and another file's turn."""

from contextlib import closing
from datetime import timedelta

import pytest

from tareas.config import load_settings
from tareas.operations.config.sync import sync
from tareas.operations.context import Actor, Context
from tareas.store.upkeep import pruning
from tests.config.test_sync import synced
from tests.support.site import now


def entry(name, prompt="$ true", more="", schedule="0 0 1 1 *"):
    keys = f'name = "{name}"\nschedule = "{schedule}"\nprompt = "{prompt}"\nmodel = "script"'
    return f"[[scheduler.tasks]]\n{keys}\n{more}\n"


def synced_from(bench, path, text):
    path.write_text(text)
    with closing(Context.open(load_settings(path, bench.env), Actor("person", "cli"))) as ctx:
        return sync(ctx)


def state(bench, name):
    task = bench.scheduler.get(name)
    [kept] = bench.sql("SELECT webhook_secret, note FROM scheduled_tasks WHERE id = :id", id=task.id)
    grants = [grant.id for grant in bench.scheduler.grants() if grant.task_id == task.id]
    return task.id, task.status, *kept, grants, [follower.id for follower in task.followers]


@pytest.fixture
def lived_in(bench):
    """The state of the config task "a", which has one of everything."""
    synced(bench, entry("a"))
    run = bench.work(bench.scheduler.get("a"))
    bench.scheduler.approve(run.approvals[0], always=True)
    bench.resume(run)
    bench.create(name="next", after="a")
    bench.scheduler.webhook("a")
    bench.scheduler.pause("a")
    bench.sql("UPDATE scheduled_tasks SET note = 'Seen it'")
    found = state(bench, "a")
    assert all(found)
    return found


def test_a_renamed_task_is_the_same_task(bench, lived_in):
    report = synced(bench, entry("b"))
    assert (report.added, report.updated, report.removed) == ([], ["b"], [])
    assert (state(bench, "b"), bench.scheduler.get("next").after) == (lived_in, "b")


@pytest.mark.parametrize("name", ["a", "b"])
def test_a_task_that_leaves_and_returns_is_the_same_task(bench, lived_in, name):
    assert synced(bench, "").removed == ["a"]
    assert bench.scheduler.grants() == []
    assert synced(bench, entry(name)).added == [name]
    assert state(bench, name) == lived_in
    assert sync(bench.ctx).unchanged == 1


def test_one_that_returns_with_another_prompt_has_no_grants(bench, lived_in):
    synced(bench, "")
    synced(bench, entry("a", "$ false"))
    assert state(bench, "a") == (*lived_in[:4], [], lived_in[5])


def test_another_files_task_of_that_name_inherits_nothing_and_costs_nothing(bench, lived_in, tmp_path):
    report = synced_from(bench, tmp_path / "other.toml", entry("a", "$ other"))
    assert (report.added, report.removed) == (["a"], ["a"])
    other_id, *rest = state(bench, "a")
    assert (other_id != lived_in[0], rest) == (True, ["active", None, None, [], []])
    (tmp_path / "other.toml").unlink()
    sync(bench.ctx)
    assert state(bench, "a") == lived_in


def test_a_file_that_is_copied_or_moved_keeps_its_tasks(bench, lived_in, tmp_path):
    synced_from(bench, tmp_path / "copy.toml", entry("a", more="max_steps = 3"))
    assert state(bench, "a") == lived_in
    (tmp_path / "copy.toml").unlink()
    synced_from(bench, tmp_path / "moved.toml", entry("a", "$ edited"))
    assert state(bench, "a")[:4] == lived_in[:4]


def test_a_whole_chain_is_renamed_at_once(bench):
    synced(bench, entry("a"), entry("b", "$ ls", 'after = "a"'))
    first, second = bench.scheduler.list()
    synced(bench, entry("y", "$ ls", 'after = "x"'), entry("x"))
    found = [(task.id, task.name, task.after_id) for task in bench.scheduler.list()]
    assert found == [(first.id, "x", None), (second.id, "y", first.id)]


def test_a_finished_oneshot_does_not_run_again_when_it_is_renamed_or_returns(bench):
    def once(name, schedule="in 2h"):
        return entry(name, more="trusted = true", schedule=schedule)

    synced(bench, once("a"))
    run = bench.resume(*bench.fire(now() + timedelta(hours=3)))
    with bench.ctx.db.write() as tx:
        pruning.prune_the_rest(tx, now() + timedelta(days=99), 100)
    for text in (once("b"), once("b"), "", once("b"), "", once("c"), once("c")):
        assert (synced(bench, text).added, bench.scheduler.list()) == ([], [])
    assert synced(bench, once("c"), once("copy")).added == ["copy"]
    assert synced(bench, once("c", "in 3h"), once("copy")).added == ["c"]
    again = bench.scheduler.get("c")
    assert (again.id, again.status, bool(again.next_run_at)) == (run.task_id, "active", True)


def test_a_oneshot_that_finished_under_an_earlier_release_stays_finished(bench):
    bench.sql("INSERT INTO finished_oneshots VALUES ('a', 'in 2h')")
    assert [synced(bench, entry("a", schedule="in 2h")).unchanged for _ in range(2)] == [1, 1]
    [warning] = synced(bench, entry("b", schedule="in 2h"), entry("c", schedule="in 3h")).warnings
    assert "may be a finished one-shot" in warning
    assert [task.status for task in bench.scheduler.list()] == ["paused", "active"]


def test_one_undeleted_by_hand_outlives_a_sync_and_is_not_doubled_by_the_file(bench, lived_in):
    synced(bench, "")
    assert bench.scheduler.undelete("a").source == "person"
    assert sync(bench.ctx).removed == []
    assert state(bench, "a") == (*lived_in[:4], [], lived_in[5])
    synced(bench, entry("a"))
    assert (bench.scheduler.get("a").id, bench.scheduler.get("a").source) == (lived_in[0], "config")
