"""People hear of trouble once, are reminded daily, and hear when it is over."""

from datetime import timedelta

import pytest

from tests.support.model_server import call, text
from tests.support.site import now


@pytest.fixture
def flaky(bench, marker):
    """Makes a task that fails until the marker exists."""
    return lambda **options: bench.create(
        f"$ test -e {marker} && echo fine", model="script", trusted=True, **options
    )


def test_one_alert_a_daily_reminder_and_one_on_recovery(bench, flaky, marker):
    task = flaky(notify_on="failure")
    for _ in range(5):
        bench.work(task)
    assert bench.titles() == ["task: failed"]
    assert bench.scheduler.get(task.id).status == "active"

    bench.sql("UPDATE scheduled_tasks SET alerted_at = :at", at=now() - timedelta(days=1))
    bench.work(task)
    bench.work(task)
    marker.touch()
    bench.work(task)
    bench.work(task)
    assert bench.titles() == ["task: failed", "task: still failing", "task: recovered"]
    assert bench.notices()[1][1].startswith("6 failures in a row.")


def test_pause_after_failures_counts_a_streak(bench, flaky, marker):
    task = flaky(pause_after_failures=2)
    bench.work(task)
    marker.touch()
    bench.work(task)
    marker.unlink()
    bench.work(task)
    assert bench.scheduler.get(task.id).status == "active"
    bench.work(task)
    assert (bench.scheduler.get(task.id).status, bench.titles()[-1]) == ("paused", "task: paused")


def test_a_task_without_a_success_for_too_long_alerts_whatever_the_cause(bench, flaky, marker):
    bench.scheduler.pause((task := flaky(expect_success_every="26h")).id)
    bench.check_deadlines()
    assert bench.notices() == []
    bench.sql("UPDATE scheduled_tasks SET overdue_at = :at", at=now())
    bench.check_deadlines()
    bench.check_deadlines()
    assert bench.notices() == [("task: no success for 26h", "It has never succeeded. It is paused.")]
    marker.touch()
    bench.work(task)
    assert bench.titles()[-1] == "task: recovered"


def test_a_precheck_skip_counts_as_healthy(bench, flaky):
    task = flaky(expect_success_every="26h", precheck="exit 1")
    bench.sql("UPDATE scheduled_tasks SET overdue_at = :at", at=now())
    assert bench.work(task).status == "skipped"
    bench.check_deadlines()
    assert bench.notices() == []


def test_an_expiry_does_not_use_up_the_alert_for_a_real_failure(bench):
    bench.work(task := bench.create("$ false", model="script"))
    bench.sql("UPDATE approvals SET expires_at = :at, alarm_at = :at", at=now())
    bench.check_deadlines()
    bench.scheduler.approve((run := bench.work(task)).approvals[0].id)
    bench.resume(run)
    assert "exited with status 1" in bench.notices()[-1][1]


def test_a_precheck_skip_says_nothing_about_what_comes_after_it(bench, model, marker):
    model.respond_with(lambda _: text("Fine."))
    task = bench.create(precheck=f"test -e {marker}", verify="false", trusted=True, pause_after_failures=2)
    marker.touch()
    bench.work(task)
    marker.unlink()
    assert bench.work(task).status == "skipped"
    marker.touch()
    bench.work(task)
    bench.scheduler.resume(task.id)
    marker.unlink()
    bench.work(task)
    assert bench.titles() == ["task: failed", "task: paused"]


def test_a_precheck_that_was_broken_recovers_by_a_skip(bench, marker):
    task = bench.create(model="script", precheck=f"test -e {marker} && exit 1; exit 2", trusted=True)
    bench.work(task)
    marker.touch()
    bench.work(task)
    assert (bench.titles(), bench.scheduler.get(task.id).failures) == (["task: failed", "task: recovered"], 0)


def test_a_failure_that_the_agent_reported_is_over_once_the_precheck_finds_nothing(bench, model, marker):
    model.replies(call("finish", {"outcome": "failed", "message": "The disk is full."}))
    task = bench.create(precheck=f"test -e {marker}", trusted=True)
    marker.touch()
    bench.work(task)
    marker.unlink()
    bench.work(task)
    assert bench.titles() == ["task: failed", "task: recovered"]


def test_a_oneshot_that_is_removed_is_not_said_to_be_paused(bench, flaky):
    task = flaky(schedule="in 1m", pause_after_failures=1)
    run = bench.resume(*bench.fire(task.next_run_at))
    [(title, body)] = bench.notices()
    assert (title, bench.scheduler.list(), "resume" in body) == ("task: failed", [], False)
    assert f"tareas retry {run.id[:8]}" in body


def overdue(bench, task):
    """Whether its state says so, after checking that the list of that state agrees."""
    listed = bool(bench.scheduler.list(state="overdue"))
    assert listed == ("overdue" in [trouble.kind for trouble in bench.scheduler.get(task.id).troubles])
    return listed


def test_a_task_is_overdue_from_its_deadline_until_it_is_healthy_whatever_else_fails(bench, marker):
    task = bench.create(
        "$ false", model="script", precheck=f"test -e {marker}", trusted=True, expect_success_every="1h"
    )
    bench.sql("UPDATE scheduled_tasks SET created_at = :at", at=now() - timedelta(days=9))
    assert bench.work(task).status == "skipped"
    marker.touch()
    assert (bench.work(task).status, overdue(bench, task)) == ("failed", False)

    bench.sql("UPDATE scheduled_tasks SET overdue_at = :at, failures = 0", at=now())
    bench.check_deadlines()
    assert overdue(bench, task)
    assert (bench.work(task).status, overdue(bench, task)) == ("failed", True)
    bench.scheduler.edit(task.id, expect_success_every="2h")
    assert not overdue(bench, task)
