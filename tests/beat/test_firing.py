"""Which slots become runs. Time passes by telling beat a later `now`."""

from datetime import timedelta

import pytest

from tests.support.site import now

HOUR = timedelta(hours=1)


@pytest.fixture
def hourly(bench):
    return lambda schedule="hourly", **options: bench.create(
        "Hello", model="script", schedule=schedule, **options
    )


def test_a_slot_fires_once_and_not_before_its_time(bench, hourly):
    task = hourly()
    assert bench.fire(task.next_run_at - timedelta(microseconds=1)) == []
    [run] = bench.fire(task.next_run_at)
    assert (run.status, run.due_at, run.late, run.manual) == ("queued", task.next_run_at, False, False)
    assert bench.published == [(run.id, "task", "tareas")]
    assert bench.fire(task.next_run_at) == []
    assert bench.scheduler.get(task.id).next_run_at == task.next_run_at + HOUR


def test_a_slot_that_comes_round_again_makes_no_second_run(bench, hourly):
    task = hourly(overlap="allow")
    bench.fire(task.next_run_at)
    bench.sql("UPDATE scheduled_tasks SET next_run_at = :at", at=task.next_run_at)
    assert bench.fire(task.next_run_at) == []


def test_many_missed_slots_make_one_late_run(bench, hourly):
    task = hourly()
    [run] = bench.fire(task.next_run_at + 50.5 * HOUR)
    assert (run.status, run.late, run.due_at) == ("queued", True, task.next_run_at + 50 * HOUR)
    assert bench.scheduler.get(task.id).next_run_at == task.next_run_at + 51 * HOUR


def test_an_interval_does_not_drift(bench, hourly):
    task, step = hourly("every 45m"), timedelta(minutes=45)
    bench.fire(task.next_run_at + 1000.9 * step)
    assert bench.scheduler.get(task.id).next_run_at == task.next_run_at + 1001 * step


@pytest.mark.parametrize(("minutes", "status"), [(9, "queued"), (11, "skipped"), (605, "queued")])
def test_catch_up_is_a_window_after_the_latest_slot(bench, hourly, minutes, status):
    task = hourly(catch_up="10m")
    [run] = bench.fire(task.next_run_at + timedelta(minutes=minutes))
    assert (run.status, len(bench.published)) == (status, status == "queued")
    assert run.reason == ("Too late: it was due 11m earlier, and catch_up is 10m." if minutes == 11 else None)


@pytest.mark.parametrize(("catch_up", "status"), [("10m", "skipped"), (None, "succeeded")])
def test_a_long_wait_for_a_worker_is_late_too(bench, hourly, catch_up, status):
    [run] = bench.fire(hourly(catch_up=catch_up).next_run_at)
    bench.sql("UPDATE runs SET due_at = :at", at=now() - HOUR)
    run = bench.resume(run)
    assert (run.status, run.late) == (status, catch_up is None)


@pytest.mark.parametrize(
    ("overlap", "statuses", "published"),
    [
        ("skip", ["queued", "skipped", "skipped"], 1),
        ("queue", ["queued", "queued", "skipped"], 1),
        ("allow", ["queued", "queued", "queued"], 3),
    ],
)
def test_overlap(bench, hourly, overlap, statuses, published):
    task = hourly(overlap=overlap)
    runs = [bench.fire(task.next_run_at + n * HOUR)[0] for n in range(3)]
    assert [run.status for run in runs] == statuses
    assert len(bench.sql("SELECT 1 FROM runs WHERE published_at IS NOT NULL")) == published


def test_a_catch_up_waits_behind_an_unfinished_run(bench, hourly):
    task = hourly()
    [first], [late] = bench.fire(task.next_run_at), bench.fire(task.next_run_at + 5.5 * HOUR)
    assert (late.status, bench.claim(late)) == ("queued", None)
    bench.resume(first)
    assert bench.resume(late).status == "succeeded"


def test_runs_by_hand_all_wait_their_turn_and_leave_the_schedule_alone(bench, hourly):
    task = hourly()
    first, second, third = (bench.scheduler.run(task.id) for _ in range(3))
    assert second.reason == third.reason == f"Waiting behind run {first.id[:8]}, which is still queued."
    assert (bench.claim(second), bench.scheduler.get(task.id).next_run_at) == (None, task.next_run_at)
    [slot] = bench.fire(task.next_run_at)
    assert slot.reason == f"Overlap: run {first.id[:8]} is still queued, with another in line."
    assert [bench.resume(run).status for run in (first, second, third)] == ["succeeded"] * 3


def test_jitter_is_stable_for_a_task_and_differs_between_tasks(bench, hourly):
    tasks = [hourly(name=f"task {n}", jitter="10m") for n in range(5)]
    offsets = {
        task.next_run_at - task.next_run_at.replace(minute=0, second=0, microsecond=0) for task in tasks
    }
    assert len(offsets) > 1
    assert max(offsets) < timedelta(minutes=10)
    assert len(bench.fire(max(task.next_run_at for task in tasks))) == 5
    assert [bench.scheduler.get(t.id).next_run_at for t in tasks] == [t.next_run_at + HOUR for t in tasks]


def test_time_spent_paused_is_not_caught_up(bench, hourly):
    task = hourly()
    bench.sql("UPDATE scheduled_tasks SET next_run_at = :at", at=task.next_run_at - 5 * HOUR)
    assert bench.scheduler.pause(task.id).next_run_at is None
    assert bench.fire(task.next_run_at) == []
    assert bench.scheduler.resume(task.id).next_run_at > now()


def test_a_paused_oneshot_whose_time_has_passed_runs_on_resume(bench, hourly):
    task = hourly("in 1h")
    bench.scheduler.pause(task.id)
    bench.sql("UPDATE scheduled_tasks SET paused_run_at = :at", at=now() - HOUR)
    assert len(bench.fire(bench.scheduler.resume(task.id).next_run_at)) == 1


@pytest.mark.parametrize("options", [{"schedule": "in 2h"}, {"schedule": "daily", "oneshot": True}])
def test_a_oneshot_stays_listed_until_its_one_run_ends(bench, hourly, options):
    task = hourly(**options)
    [run] = bench.fire(task.next_run_at)
    assert bench.fire(task.next_run_at + 100 * HOUR) == []
    assert [listed.id for listed in bench.scheduler.list()] == [task.id]
    bench.resume(run)
    assert bench.scheduler.list() == []
    assert [kept.status for kept in bench.scheduler.runs(task.id)] == ["succeeded"]


def test_a_oneshot_that_is_too_late_says_so_and_goes(bench, hourly):
    [run] = bench.fire(hourly("in 1h", catch_up="1m").next_run_at + HOUR)
    assert (run.status, bench.scheduler.list(), bench.titles()) == ("skipped", [], ["task: skipped"])


def test_running_a_oneshot_by_hand_leaves_its_slot(bench, hourly):
    task = hourly("in 1h")
    bench.work(task)
    assert bench.scheduler.get(task.id).next_run_at == task.next_run_at


@pytest.mark.parametrize("database", ["sqlite"])
def test_with_enabled_false_tasks_run_only_by_hand(cluster):
    cluster.configure("[scheduler]\nenabled = false")
    task = cluster.create("Hello", schedule="hourly")
    cluster.sql("UPDATE scheduled_tasks SET next_run_at = :at", at=now() - HOUR)
    assert cluster.start().finish(task).status == "succeeded"
    assert [run.manual for run in cluster.scheduler.runs()] == [True]
