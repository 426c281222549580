"""What becomes of a task's queued runs when the task changes, however many there are."""

from contextlib import contextmanager

from sqlalchemy import event

from tareas.operations.runs.starting import Origin, start_extra
from tareas.store.tasks import tasks


def with_input(bench, task):
    with bench.ctx.db.write() as tx:
        return start_extra(bench.ctx, tx, tasks.lock(tx, task.id), Origin("manual", "test", input="data"))


def statuses(bench, runs):
    return [bench.scheduler.get_run(run.id).status for run in runs]


def test_a_pause_by_failures_skips_held_runs_and_keeps_inputs_until_the_resume(bench):
    task = bench.create("$ test -e fixed", model="script", trusted=True, pause_after_failures=1)
    first, held, kept, last = (
        *(bench.scheduler.run(task.id) for _ in "12"),
        *(with_input(bench, task) for _ in "12"),
    )
    assert bench.resume(first).status == "failed"
    assert [bench.resume(run).status for run in (held, kept)] == ["skipped", "queued"]
    assert bench.work(task).status == "failed"
    assert bench.claim(kept) is None

    bench.scheduler.resume(task.id)
    assert bench.claim(last) is None
    assert bench.claim(kept)


def test_a_paused_oneshot_keeps_its_run_and_an_approved_command_is_not_dropped(bench):
    once = bench.create("Hello", model="script", schedule="in 1h")
    [run] = bench.fire(once.next_run_at)
    bench.scheduler.pause(once.id)
    assert bench.resume(run).status == "queued"
    bench.scheduler.resume(once.id)
    assert bench.resume(run).output == "Hello"

    task = bench.create("$ echo ran", model="script")
    asked = bench.work(task)
    bench.scheduler.approve(asked.approvals[0])
    bench.scheduler.pause(task.id)
    assert bench.resume(asked).output == "ran"


def test_correcting_a_queue_moves_its_runs(bench):
    task = bench.create("Hello", model="script", queue="gpuu")
    stuck, held = (bench.scheduler.run(task.id) for _ in "12")
    bench.sql("UPDATE runs SET published_at = ready_at, ready_at = NULL")
    bench.scheduler.edit(task.id, queue="gpu")
    rows = bench.sql("SELECT queue, ready_at IS NOT NULL, options LIKE '%gpuu%' FROM runs ORDER BY seq")
    assert rows == [("gpu", True, False), ("gpu", False, False)]
    assert [bench.resume(run).status for run in (stuck, held)] == ["succeeded"] * 2


def test_a_run_with_an_unreadable_due_time_still_runs(bench):
    task = bench.create("Hello", model="script", catch_up="1000d")
    [run] = bench.fire(task.next_run_at)
    bench.sql(f"UPDATE runs SET due_at = '{'infinity' if bench.ctx.db.postgres else 'soon'}'")
    assert bench.resume(run).output == "Hello"


@contextmanager
def statements(bench):
    seen = []

    def note(*call):
        seen.append(call[2])

    event.listen(bench.ctx.db.engine, "before_cursor_execute", note)
    yield seen
    event.remove(bench.ctx.db.engine, "before_cursor_execute", note)


def test_pausing_and_deleting_take_as_many_statements_for_many_requests_as_for_few(bench):
    counts = []
    for size in (2, 12):
        task = bench.create("$ true", model="script", overlap="allow")
        runs = [bench.work(task) for _ in range(size)]
        with statements(bench) as seen:
            bench.scheduler.pause(task.id)
            bench.scheduler.delete(task.id)
        counts.append(len(seen))
        assert (set(statuses(bench, runs)), bench.scheduler.approvals()) == ({"cancelled"}, [])
    assert counts[0] == counts[1] > 0
