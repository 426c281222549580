"""After a restore, what may already have run waits for a person."""

from datetime import timedelta

import pytest

from tareas.cli import main
from tareas.errors import ConflictError
from tareas.operations import tasks
from tareas.operations.context import Actor
from tareas.operations.transfer import backups
from tests.config.test_sync import entry, synced
from tests.support.bench import Bench
from tests.support.site import now


@pytest.fixture
def source(tmp_path):
    with Bench(tmp_path / "source") as source:
        yield source


def restore(source, bench):
    source.scheduler.backup(file := source.folder / "backup")
    return backups.restore(bench.ctx, file).waiting


def fall_due(site, task):
    site.sql("UPDATE scheduled_tasks SET next_run_at = :at WHERE id = :id", at=now(), id=task.id)


def test_what_fell_due_is_paused_and_shown_and_the_rest_goes_on(source, bench):
    once = source.create(name="once", schedule="in 1h", model="script")
    repeating, later = source.create(name="repeating"), source.create(name="later")
    source.create(name="by event", schedule="manual", oneshot=True)
    fall_due(source, once)
    fall_due(source, repeating)
    names = [task.name for task in restore(source, bench).tasks]
    assert (names, bench.fire()) == (["once", "repeating", "by event"], [])
    shown = bench.scheduler.list(state="attention")
    assert [(task.name, task.troubles[0].kind) for task in shown] == [(name, "restored") for name in names]
    assert bench.scheduler.get(later.id).next_run_at == later.next_run_at

    for task in (once, repeating):
        assert not bench.scheduler.resume(task.id).troubles
    assert [run.task_name for run in bench.fire()] == ["once"]


def test_unfinished_runs_are_held_until_their_task_is_resumed(source, bench, marker):
    def make(name, **options):
        return source.create(f"$ echo {name} >> {marker}", name=name, model="script", **options)

    queued = source.scheduler.run(make("queued", trusted=True).id, input="from outside")
    running = source.scheduler.run(make("running", trusted=True).id)
    source.claim(running)
    approved = source.work(make("approved"))
    source.scheduler.approve(approved.approvals[0].id)
    first = source.create(name="first", model="script")
    follower = make("follower", schedule="manual", after="first", trusted=True)
    source.work(first)
    held = [queued, running, approved, *source.scheduler.runs(follower.id)]

    assert restore(source, bench).runs == 4
    for run in held:
        run = bench.resume(run)
        assert (run.status, "after the backup" in run.reason) == ("queued", True)
    assert not marker.exists()
    bench.scheduler.cancel(queued.id)
    for run in held:
        bench.scheduler.resume(run.task_id)
        bench.resume(run)
    assert marker.read_text().split() == ["running", "approved", "follower"]


def test_a_request_that_expired_since_the_backup_is_asked_anew_and_starts_no_follower(source, bench):
    parked = source.work(source.create("$ true", name="first", model="script"))
    source.create(name="on failure", schedule="manual", after="first", after_on="failure")
    asked, expired = now() - timedelta(days=3), now() - timedelta(days=2)
    source.sql("UPDATE approvals SET created_at = :a, expires_at = :e, alarm_at = :e", a=asked, e=expired)
    assert restore(source, bench).requests == 1
    bench.scheduler.resume(parked.task_id)
    bench.check_deadlines()
    assert [run.status for run in bench.scheduler.runs()] == ["waiting"]
    assert "may already have been answered" in bench.scheduler.approvals()[0].origin


def test_an_agent_cannot_release_what_a_restore_holds(source, bench):
    task = source.create(model="script")
    source.scheduler.run(task.id)
    restore(source, bench)
    with pytest.raises(ConflictError, match="needs an approval"):
        tasks.resume(bench.ctx.acting_as(Actor("an agent", "cli", agent=True)), task.id)
    assert bench.scheduler.get(task.id).status == "paused"


def test_restore_says_what_waits_and_what_to_do(source, capsys):
    source.scheduler.run(source.create(name="Tidy up").id)
    source.scheduler.backup(file := source.folder / "backup")
    assert main(["restore", str(file)]) == 0
    said = capsys.readouterr().out
    for part in ("Paused 1 task", "Tidy up", "tareas resume TASK", "Held 1 run", "tareas cancel RUN"):
        assert part in said


def test_a_one_shot_that_the_file_gained_after_the_backup_waits_too(source, bench):
    same = entry("same", "in 9h")
    synced(source, same, entry("moved", "in 9h"), entry("back", "in 9h"))
    synced(source, same, entry("moved", "in 9h"))
    restore(source, bench)
    later = [same, entry("moved", "in 2h"), entry("back", "in 9h"), entry("new", "in 2h"), entry("daily")]
    later.append(entry("counted", more="max_runs = 2"))
    assert len(synced(bench, *later).warnings) == 4
    synced(bench, *later, entry("after the restore", "in 2h"))
    paused = {task.name: task.troubles[0].kind for task in bench.scheduler.list(state="paused")}
    assert paused == dict.fromkeys(["moved", "back", "new", "counted"], "restored")
    assert bench.scheduler.resume("new").next_run_at > now()


def test_the_tasks_that_would_repeat_nothing_are_resumed_together(source, bench):
    for name in ("one", "two", "kept paused"):
        fall_due(source, source.create(name=name))
    fall_due(source, source.create(name="once", schedule="in 1h"))
    fall_due(source, source.create(name="twice", max_runs=2))
    source.scheduler.run(source.create(name="with a run").id)
    source.scheduler.pause(source.create(name="paused before").id)
    run = source.scheduler.run(source.scheduler.pause(source.create(name="paused, with a run").id).id)
    restore(source, bench)
    bench.scheduler.pause("kept paused")
    bench.scheduler.cancel(run.id)
    done = bench.json("resume", "--restored")
    assert [task["name"] for task in done["waiting"]] == ["once", "twice", "with a run", "paused, with a run"]
    active = [task.name for task in bench.scheduler.list() if task.status == "active"]
    assert (active, [task["name"] for task in done["resumed"]], bench.fire()) == (["one", "two"], active, [])
