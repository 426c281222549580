"""Tasks with a calendar, and tasks with no slots. Time passes by telling beat a later `now`."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import tareas
from tareas.operations import tasks
from tareas.operations.config.sync import sync
from tareas.operations.runs.why import why
from tareas.operations.tasks import forecast
from tareas_beat.jobs.firing import Firer
from tests.support.bench import Outbox
from tests.support.site import now

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@pytest.fixture
def create(bench):
    return lambda schedule, **options: bench.create(
        "Hello", model="script", schedule=schedule, timezone="UTC", **options
    )


def explanation(bench, task, at=None):
    return why(bench.ctx, task.id, at and at.isoformat()).explanation


def test_a_task_skips_dates_catches_up_ends_and_is_extended(bench, create):
    first = (now() + 2 * DAY).replace(hour=9, minute=0, second=0, microsecond=0)
    day = [(first + n * DAY).date() for n in range(7)]
    task = create("daily at 9am", starts=day[0], ends=day[4], skip_dates=[day[1], day[4]], overlap="allow")
    assert tasks.summary(bench.ctx, task.id).next == [first, first + 2 * DAY, first + 3 * DAY]
    assert "before it starts" in explanation(bench, task, first - DAY)
    assert f"{day[1]} is in skip_dates" in explanation(bench, task, first + DAY)

    [run] = bench.fire(first + 6 * DAY)
    assert (run.due_at, run.late) == (first + 3 * DAY, True)
    [listed] = bench.scheduler.list()
    assert (listed.ended, listed.next_run_at) == (True, None)
    assert "has ended" in explanation(bench, task, first + 5 * DAY)
    assert any("has ended" in text for text in tasks.summary(bench.ctx, task.id).warnings)
    with pytest.raises(tareas.TareasError, match="would never run"):
        create("daily", ends="2020-01-01")
    with pytest.raises(tareas.TareasError, match="is before starts"):
        bench.scheduler.edit(task.id, starts=day[6])
    assert bench.scheduler.edit(task.id, starts=day[4], ends=day[6]).next_run_at == first + 5 * DAY


def test_max_runs_counts_the_slots_that_were_not_skipped(bench, create, tmp_path):
    task = create("hourly", max_runs=2, trusted=True, precheck=f"test -e {tmp_path}/go")
    slot = [task.next_run_at + n * HOUR for n in range(9)]
    assert tasks.summary(bench.ctx, task.id).next == slot[:2]
    assert len(forecast.timeline(bench.ctx, limit=1, cell=HOUR / 4, cells=96).lanes[0].cells) == 2
    assert "reaches max_runs" in explanation(bench, task, slot[2])

    [first] = bench.fire(slot[0])
    assert [run.status for run in bench.fire(slot[1])] == ["skipped"]
    bench.scheduler.cancel(first.id)
    [last] = bench.fire(slot[2])
    assert bench.scheduler.get(task.id).ended
    assert bench.resume(last).status == "skipped"
    assert bench.scheduler.get(task.id).next_run_at == slot[3]

    (tmp_path / "go").touch()
    assert bench.work(task).status == "succeeded"
    assert bench.resume(*bench.fire(slot[3])).status == "succeeded"
    assert bench.fire(slot[8]) == []
    assert "reached max_runs" in explanation(bench, task, slot[4])
    assert bench.scheduler.edit(task.id, prompt="Other").ended
    assert bench.scheduler.edit(task.id, max_runs=3).next_run_at == slot[4]
    assert bench.scheduler.edit(task.id, max_runs=1).ended


def test_two_beats_make_exactly_max_runs(bench, create):
    task = create("hourly", max_runs=5, overlap="allow")
    beats = [Firer(bench.ctx, Outbox()) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        for n in range(8):
            list(pool.map(Firer.fire, beats, [task.next_run_at + n * HOUR] * 2))
            if n == 0:
                bench.sql("UPDATE scheduled_tasks SET next_run_at = :at", at=task.next_run_at)
                assert bench.fire(task.next_run_at) == []
    assert len(bench.scheduler.runs()) == 5


def test_an_agent_cannot_use_a_calendar_to_get_round_its_rules(bench, create):
    def edit(task, **changes):
        return bench.scheduler.call({"action": "edit", "id": task.id, **changes})

    fast = create("every 5s", max_runs=1)
    bench.fire(fast.next_run_at)
    assert "too often" in edit(fast, max_runs=1000)["error"]
    assert bench.scheduler.get(fast.id).ended
    assert "expect_success_every" in edit(create("daily", expect_success_every="2d"), max_runs=1)["error"]
    assert edit(create("daily", trusted=True), holidays="ES")["task"]["trusted"] is False

    before = create("daily", max_runs=2, ends="2999-01-01")
    for longer in ({"max_runs": 3}, {"max_runs": None}, {"ends": "2999-01-02"}):
        with pytest.raises(tareas.TareasError, match="its own task"):
            bench.ctx.settings.scheduler.agents.check_edit(
                before, before.model_copy(update=longer), own_task=True
            )


def test_a_manual_task_runs_only_when_it_is_started(bench, create):
    task, scheduler = create("manual"), bench.scheduler
    assert (task.next_run_at, task.cron, task.ended) == (None, None, False)
    assert "is manual" in explanation(bench, task)
    assert (scheduler.pause(task.id).status, scheduler.resume(task.id).next_run_at) == ("paused", None)
    assert bench.fire(now() + 400 * DAY) == []
    assert bench.work(task).status == "succeeded"
    assert "by hand" in explanation(bench, task)
    assert scheduler.edit(task.id, schedule="in 2h").oneshot
    assert scheduler.edit(task.id, schedule="manual").oneshot is False
    assert scheduler.edit(task.id, schedule="daily").next_run_at
    assert scheduler.edit(task.id, schedule="a mano", timezone="Europe/Madrid").next_run_at is None
    assert "se ejecuta" in tasks.summary(bench.ctx, task.id).description


def test_an_agents_manual_oneshot_runs_once_and_is_removed(bench):
    asked = {"name": "n", "schedule": "manual", "prompt": "Hello", "model": "script", "oneshot": True}
    made, again = (bench.scheduler.call({"action": "create"} | asked) for _ in range(2))
    assert made["id"] == again["id"]
    assert bench.scheduler.call({"action": "run", "id": made["id"]})["ok"]
    with pytest.raises(tareas.TareasError, match="runs once"):
        bench.scheduler.run(made["id"])
    assert bench.resume(*bench.scheduler.runs()).status == "succeeded"
    assert bench.scheduler.list() == []


def test_whoever_creates_a_task_hears_how_its_schedule_was_read(bench, create):
    summary = tasks.summary(bench.ctx, create("cada día a las 3").id)
    assert summary.description == "A las 03:00, todos los días"
    assert "early in the morning" in summary.warnings[0]


def test_an_ended_task_is_not_expected_to_succeed(bench, create):
    bench.configure('[channels]\nops = "json://127.0.0.1:1/"')
    ended, _ = (
        create("hourly", name=name, expect_success_every="2h", notify="ops") for name in ("ended", "live")
    )
    assert bench.scheduler.edit(ended.id, ends="2020-01-01").ended
    bench.sql("UPDATE scheduled_tasks SET overdue_at = :at", at=now() - HOUR)
    bench.check_deadlines()
    assert ["live" in title for title in bench.titles()] == [True]


def test_the_config_file_can_hold_manual_and_ended_tasks(bench):
    def synced(ends):
        task = '[[scheduler.tasks]]\nprompt = "Hello"\nname = "{0}"\nschedule = "{0}"\n'
        bench.configure(task.format("manual") + task.format("daily") + f"ends = {ends}")
        sync(bench.ctx)
        return [(task.ended, task.next_run_at is None) for task in bench.scheduler.list()]

    assert synced("2020-01-01") == [(False, True), (True, True)]
    assert synced("2999-01-01") == [(False, True), (False, False)]
