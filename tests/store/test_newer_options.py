"""Options that this version does not know were stored by a newer one. The task waits, and loses nothing."""

import pytest

from tareas import ConflictError
from tareas.operations import tasks
from tareas.operations.health import status
from tareas.operations.runs import why

NEWER = '{"model": "script", "overlap": "replace", "wormholes": 2}'


def test_the_task_waits_says_why_and_fires_once_it_is_understood(bench):
    task = bench.create(schedule="in 1h")
    bench.sql("UPDATE scheduled_tasks SET options = :options", options=NEWER)
    assert bench.fire(task.next_run_at) == []
    assert bench.scheduler.get(task.id).model == "script"
    for said in (tasks.summary(bench.ctx, task.id).warnings, status.status(bench.ctx).warnings):
        assert 'made by a newer Tareas: this one does not know overlap = "replace", "wormholes"' in " ".join(
            said
        )
    for refused in (bench.scheduler.run, lambda task: bench.scheduler.edit(task, prompt="Other")):
        with pytest.raises(ConflictError, match="newer Tareas"):
            refused(task.id)
    bench.scheduler.resume(bench.scheduler.pause(task.id).id)
    assert bench.sql("SELECT options FROM scheduled_tasks") == [(NEWER,)]

    bench.sql("UPDATE scheduled_tasks SET options = '{}'")
    assert len(bench.fire(task.next_run_at)) == 1


def test_why_names_the_newer_version(bench):
    task = bench.create(schedule="* * * * *")
    long_ago = "'2020-01-01 00:00:00.000000+00:00'"
    times = ", ".join(f"{column} = {long_ago}" for column in ("created_at", "anchored_at", "next_run_at"))
    bench.sql(f"UPDATE scheduled_tasks SET options = :options, {times}", options=NEWER)
    assert "newer Tareas" in why.why(bench.ctx, task.id).explanation


def test_a_worker_leaves_such_a_run_in_the_queue(bench, marker):
    run = bench.scheduler.run(bench.create(f"$ touch {marker}", trusted=True).id)
    bench.sql("UPDATE runs SET options = :options", options=NEWER)
    run = bench.resume(run)
    assert (run.status, "newer Tareas" in run.reason, marker.exists()) == ("queued", True, False)

    bench.sql("""UPDATE runs SET options = '{"model": "script"}', ready_at = created_at""")
    assert (bench.resume(run).status, marker.exists()) == ("succeeded", True)


@pytest.mark.parametrize("stored", ['{"retries": 3, "max_steps": null}', '{"model": "auto"}'])
def test_a_known_option_may_have_a_newer_kind_of_value(sqlite_site, stored):
    task = sqlite_site.create()
    sqlite_site.sql("UPDATE scheduled_tasks SET options = :options", options=stored)
    with pytest.raises(ConflictError, match="was made by a newer Tareas"):
        sqlite_site.scheduler.run(task.id)


def test_a_schedule_of_an_unknown_form_may_be_newer(sqlite_site):
    task = sqlite_site.create()
    sqlite_site.sql("UPDATE scheduled_tasks SET rule = 'at sunrise'")
    with pytest.raises(ConflictError, match="only a newer Tareas can read"):
        sqlite_site.scheduler.edit(task.id, prompt="Other")


@pytest.mark.parametrize("stored", ["not json", "[]", '{"max_steps": "many"}'])
def test_damage_is_still_called_damage(sqlite_site, stored):
    task = sqlite_site.create()
    sqlite_site.sql("UPDATE scheduled_tasks SET options = :options", options=stored)
    with pytest.raises(ConflictError, match="is damaged"):
        sqlite_site.scheduler.run(task.id)
