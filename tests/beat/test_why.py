"""Every moment of a task has an explanation."""

from datetime import timedelta

import pytest

from tareas.operations.runs.why import why
from tests.support.site import now

HOUR = timedelta(hours=1)


@pytest.fixture
def task(bench):
    """Hourly, made ten hours ago, and never fired."""
    task = bench.create("Hello", model="script", schedule="hourly")
    made = task.created_at - 10 * HOUR
    bench.sql(
        "UPDATE scheduled_tasks SET created_at = :made, anchored_at = :made, next_run_at = :due",
        made=made,
        due=task.next_run_at - 10 * HOUR,
    )
    bench.sql("UPDATE audit_events SET at = :made", made=made)
    return bench.scheduler.get(task.id)


def verdict(bench, task, at):
    return why(bench.ctx, task.id, at.isoformat()).verdict


def test_what_became_of_each_slot(bench, task):
    first = task.next_run_at
    [on_time] = bench.fire(first)
    bench.fire(first + HOUR)
    bench.scheduler.cancel(on_time.id)
    bench.fire(first + 4.5 * HOUR)
    hours = {-1: "not_created", 0: "ran", 0.5: "not_scheduled", 1: "skipped", 2: "folded", 3: "folded"}
    hours |= {4: "late", 5: "overdue", 20: "scheduled"}
    assert {n: verdict(bench, task, first + n * HOUR) for n in hours} == hours
    assert on_time.id[:8] in why(bench.ctx, task.id, (first + HOUR).isoformat()).explanation


def test_a_pause_is_remembered_after_it_has_ended(bench, task):
    bench.scheduler.pause(task.id)
    bench.sql("UPDATE audit_events SET at = :at WHERE action = 'paused'", at=now() - 5 * HOUR)
    bench.scheduler.resume(task.id)
    assert verdict(bench, task, task.next_run_at + 7 * HOUR) == "paused"


def test_a_removed_oneshot_can_still_be_explained(bench):
    task = bench.create("Hello", model="script", schedule="in 1h")
    bench.resume(*bench.fire(task.next_run_at))
    assert why(bench.ctx, "task").verdict == "ran"
