"""A removed task can be brought back whole, and nothing comes back with it by accident."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from tareas import ConflictError, NotFoundError
from tareas.errors import ForbiddenError
from tareas.operations import tasks
from tareas.operations.context import Actor
from tareas.operations.transfer import backups
from tareas.operations.transfer.importing import import_tasks
from tareas.store.upkeep import pruning
from tests.support.site import Site, now


def script(bench, prompt="$ echo hi", **options):
    return bench.create(prompt, **{"model": "script", "trusted": True} | options)


def row(bench, task):
    [found] = bench.sql("SELECT * FROM scheduled_tasks WHERE id = :id", id=task.id)
    return {key: value for key, value in found._mapping.items() if key != "seq"}


def prune(bench, before):
    with bench.ctx.db.write() as tx:
        pruning.prune_the_rest(tx, before, 100)
        pruning.prune_runs(tx, None, before, 100)


def test_it_comes_back_with_its_id_pause_webhook_memory_folder_and_followers(bench, marker):
    marker.write_text("one")
    watcher = script(bench, "$ echo ran >> kept; cat kept", precheck=f"cat {marker}", only_if_changed=True)
    assert bench.work(watcher).output == "ran"
    follower = script(bench, name="next", schedule="manual", after=watcher.id)
    hook = bench.scheduler.webhook(watcher)
    bench.sql("UPDATE scheduled_tasks SET note = 'Seen it'")
    bench.scheduler.pause(watcher)
    before, listed = row(bench, watcher), bench.scheduler.list()

    bench.scheduler.delete(watcher)
    [gone] = bench.scheduler.list(state="removed")
    assert (gone.id, gone.status, gone.next_run_at) == (watcher.id, "removed", None)
    with pytest.raises(NotFoundError, match=f"tareas undelete {watcher.id[:8]}"):
        bench.scheduler.get("task")
    prune(bench, gone.removed_at)

    assert bench.scheduler.undelete("task").id == watcher.id
    assert (row(bench, watcher), bench.scheduler.list()) == (before, listed)
    assert (bench.scheduler.webhook(watcher).secret, bench.scheduler.list(state="removed")) == (
        hook.secret,
        [],
    )
    assert bench.work(watcher).status == "skipped"
    marker.write_text("two")
    assert bench.work(watcher).output == "ran\nran"
    assert len(bench.scheduler.runs(follower)) == 1
    with pytest.raises(ConflictError, match="has not been removed"):
        bench.scheduler.undelete(watcher)


def test_it_and_its_last_success_are_kept_for_as_long_as_history(bench):
    task = script(bench)
    last = [bench.work(task) for _ in range(2)][-1]
    bench.scheduler.delete(task)
    prune(bench, bench.scheduler.list(state="removed")[0].removed_at)
    assert [run.id for run in bench.scheduler.runs()] == [last.id]
    prune(bench, now() + timedelta(minutes=1))
    assert bench.scheduler.runs() == []
    with pytest.raises(NotFoundError, match="kept for 30d"):
        bench.scheduler.undelete(task)


def test_what_fell_due_meanwhile_does_not_run(bench):
    made = [script(bench, schedule=when, expect_success_every="1h") for when in ("every 6h", "in 6h")]
    ahead = script(bench, schedule="in 7h")
    long_ago = now() - timedelta(days=3)
    late = "UPDATE scheduled_tasks SET next_run_at = :at, overdue_at = :at WHERE id <> :id"
    bench.sql(late, at=long_ago, id=ahead.id)
    for task in (*made, ahead):
        bench.scheduler.delete(task)
    back = [bench.scheduler.undelete(task) for task in (*made, ahead)]
    assert [task.status for task in back] == ["active", "paused", "active"]
    assert (bench.fire(), back[2].next_run_at) == ([], ahead.next_run_at)
    assert bench.scheduler.list(state="overdue") == []


def test_a_finished_oneshot_runs_again_only_by_hand(bench):
    first = script(bench, name="first")
    timed = script(bench, schedule="every 1h", oneshot=True)
    follower = script(bench, schedule="manual", oneshot=True, after="first")
    bench.resume(*bench.fire(timed.next_run_at))
    bench.work(first)
    bench.resume(*bench.scheduler.runs(follower))
    assert [bench.scheduler.undelete(task).status for task in (timed, follower)] == ["paused"] * 2
    assert bench.scheduler.resume(timed).next_run_at is None
    bench.work(first)
    assert bench.resume(bench.scheduler.runs(follower)[0]).status == "queued"
    assert bench.work(timed).status == "succeeded"
    assert [task.id for task in bench.scheduler.list(state="removed")] == [timed.id]


def test_a_deleted_task_has_lost_its_grants(bench):
    task = script(bench, trusted=False)
    bench.scheduler.approve(bench.work(task).approvals[0], always=True)
    bench.scheduler.delete(task)
    bench.scheduler.undelete(task)
    assert (bench.scheduler.grants(), bench.work(task).status) == ([], "waiting")


@pytest.mark.parametrize("who", [{"agent": True}, {"role": "approver"}, {"role": "viewer"}])
def test_only_an_admin_undeletes_and_an_owner_sees_only_its_own(bench, who):
    task = script(bench)
    bench.scheduler.call({"action": "delete", "id": task.id})
    assert f"tareas undelete {task.id[:8]}" in bench.notices()[0][1]
    someone = replace(Actor("someone", "http"), **who)
    with pytest.raises(ForbiddenError):
        tasks.undelete(bench.ctx.acting_as(someone), task.id)
    confined = bench.ctx.acting_as(replace(someone, owner="other"))
    assert tasks.listing(confined, limit=9, state="removed").items == []
    assert bench.scheduler.undelete(task).trusted


def test_a_retry_under_way_goes_on_as_the_tasks_own_run(bench):
    task = script(bench)
    run = bench.work(task)
    bench.scheduler.delete(task)
    bench.resume(bench.scheduler.retry(run))
    retry = bench.scheduler.retry(run)
    assert bench.scheduler.undelete(task).schedule == task.schedule
    assert bench.resume(retry).status == "succeeded"
    assert [one.id for one in bench.scheduler.list()] == [task.id]


def test_it_does_not_close_a_loop_and_follows_a_renamed_task(bench):
    script(bench, name="a")
    for name, after in ("ba", "cb"):
        script(bench, name=name, after=after)
    bench.scheduler.delete("b")
    bench.scheduler.edit("a", after="c", name="renamed")
    with pytest.raises(ConflictError, match="no longer fits its chain"):
        bench.scheduler.undelete("b")
    bench.scheduler.edit("renamed", after=None)
    assert bench.scheduler.undelete("b").after == "renamed"


def test_a_name_means_the_latest_and_a_job_may_have_been_imported_again(bench):
    made = []
    for _ in range(3):
        made += import_tasks(bench.ctx, "crontab", "0 9 * * * true\n").added
        bench.scheduler.delete(made[-1])
    assert [bench.scheduler.undelete(made[0].name).id for _ in made] == [task.id for task in made[::-1]]


def test_it_survives_a_backup_and_a_column_that_is_added_later(bench, tmp_path):
    task = script(bench, name="Añejo")
    hook = bench.scheduler.webhook(task)
    bench.scheduler.delete(task)
    content = json.loads(bench.sql("SELECT content FROM removed_tasks")[0].content)
    for key in ("after_on", "failures", "edited_by_agent", "note"):
        del content["task"][key]
    bench.sql("UPDATE removed_tasks SET content = :content", content=json.dumps(content))
    backups.back_up(bench.ctx, tmp_path / "backup")
    (tmp_path / "other").mkdir()
    with Site(tmp_path / "other") as other:
        backups.restore(other.ctx, tmp_path / "backup")
        assert len(tasks.listing(other.ctx, limit=9, state="removed", search="anejo").items) == 1
        assert other.scheduler.undelete(task) == task
        assert other.scheduler.webhook(task).secret == hook.secret


def test_a_secret_variable_is_masked_in_the_list_and_comes_back_as_it_was(bench):
    task = script(bench, "$ echo ${#PGPASSWORD}", variables={"PGPASSWORD": "hunter2"})
    bench.scheduler.delete(task)
    assert bench.scheduler.list(state="removed")[0].variables == {"PGPASSWORD": "«masked»"}
    assert bench.work(bench.scheduler.undelete(task)).output == "7"


def test_the_command_line_says_how_to_undo_a_delete(sqlite_site):
    task = sqlite_site.create()
    assert f"tareas undelete {task.id[:8]}" in sqlite_site.cli("delete", "task").stdout
    assert [one["id"] for one in sqlite_site.json("list", "--state", "removed")] == [task.id]
    assert sqlite_site.json("undelete", task.id[:8])["id"] == task.id
