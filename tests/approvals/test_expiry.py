"""A request that nobody answers ends its run, and never costs more than that one run."""

from datetime import timedelta

import pytest

from tareas import ConflictError
from tests.support.site import now


def asking(bench, marker, **options):
    task = bench.create(f"$ touch {marker}", model="script", **options)
    return task, bench.work(task)


def in_hours(hours):
    return f"daily at {now() + timedelta(hours=hours):%H:%M}"


def test_an_expired_request_fails_the_run_and_is_announced(service, marker):
    task = service.create(f"$ touch {marker}", model="script", approval_timeout="2s", notify=["inbox"])
    run = service.finish(task)
    assert run.status == "failed"
    assert run.reason.startswith("The approval expired: nobody decided within 2s.")
    with pytest.raises(ConflictError, match=r"expired .* Nothing was run"):
        service.scheduler.approve(run.approvals[0].id)
    assert run.deliveries[-1].title == "task: approval expired"
    assert not marker.exists()


def test_a_late_approval_runs_nothing_even_while_no_beat_runs(bench, marker):
    _, run = asking(bench, marker)
    bench.sql("UPDATE approvals SET expires_at = :at", at=now())
    with pytest.raises(ConflictError, match="expired"):
        bench.scheduler.approve(run.approvals[0].id)
    assert bench.resume(run).status == "waiting"
    assert not marker.exists()


def test_one_reminder_comes_before_the_expiry(bench, marker):
    asking(bench, marker)
    bench.check_deadlines()
    assert bench.titles() == ["task: approval needed"]
    assert f"touch {marker}" in bench.notices()[0][1]
    for _ in range(2):
        bench.sql("UPDATE approvals SET alarm_at = :at", at=now())
        bench.check_deadlines()
    assert bench.titles() == ["task: approval needed", "task: approval expires soon"]


def test_a_request_gives_way_to_the_next_daily_slot(bench, marker):
    task, run = asking(bench, marker, schedule=in_hours(5))
    assert run.approvals[0].expires_at == task.next_run_at


@pytest.mark.parametrize("schedule", ["hourly", "every 12h", "in 5h"])
def test_faster_schedules_leave_a_request_its_whole_day(bench, marker, schedule):
    [approval] = asking(bench, marker, schedule=schedule)[1].approvals
    assert approval.expires_at - approval.created_at == timedelta(days=1)


def test_a_request_under_an_hour_old_does_not_give_way(bench, marker):
    [approval] = asking(bench, marker, schedule=in_hours(0.5))[1].approvals
    assert approval.expires_at - approval.created_at == timedelta(days=1)


def test_the_slot_that_a_request_gave_way_to_runs(service, marker):
    task = service.create(f"$ touch {marker}", model="script", schedule=in_hours(5))
    service.wait_for_approval(first := service.run_now(task))
    slot = now() + timedelta(seconds=2)
    service.sql("UPDATE approvals SET expires_at = :at, alarm_at = :at", at=slot)
    service.sql("UPDATE scheduled_tasks SET next_run_at = :at", at=slot)

    assert "before the task's next slot" in service.wait_until_finished(first).reason
    second = service.wait_for_runs(task, 2)[1]
    assert service.wait_for_approval(second).command == f"touch {marker}"


def test_a_slot_behind_a_waiting_run_says_so(bench, marker):
    task, waiting = asking(bench, marker, schedule="hourly")
    [skipped] = bench.fire(task.next_run_at)
    assert (skipped.status, skipped.reason) == (
        "skipped",
        f"Overlap: run {waiting.id[:8]} is waiting for approval.",
    )
