"""One cause, one message."""

from datetime import timedelta

from tareas.operations.notices import notices
from tareas.store.runs import runs
from tareas.store.tasks import tasks
from tests.beat.test_delivery import send_due
from tests.support.site import now


def titles(hook):
    found = [message["title"] for message in hook.accepted]
    hook.accepted.clear()
    return found


def send_summary(bench):
    bench.sql("UPDATE deliveries SET not_before = :at WHERE due_by IS NOT NULL", at=now())
    send_due(bench)


def test_failures_and_recoveries_are_summarised_and_nothing_else(bench, hook, marker):
    options = {"model": "script", "trusted": True}
    flaky = [bench.create(f"$ test -e {marker}", name=f"t{n}", **options) for n in range(5)]
    for task in flaky:
        failed = bench.work(task)
        send_due(bench)
    bench.work(bench.create("$ exit 7", name="other", **options))
    bench.work(bench.create("Hello", name="result", **options))
    bench.work(bench.create("$ true", name="asks", model="script"))
    send_due(bench)
    assert titles(hook) == ["t0: failed", "t1: failed", "t2: failed", "result", "asks: approval needed"]
    assert bench.transcript(failed).deliveries[0].status == "pending"

    hook.answer(502)
    send_summary(bench)
    bench.sql("UPDATE deliveries SET not_before = :at WHERE error IS NOT NULL", at=now())
    send_due(bench)
    body = hook.accepted[0]["message"]
    assert titles(hook) == ["Tareas: 3 more alerts (failed)"]
    assert "Failed (2): t3, t4\nThe command exited with status 1" in body
    assert "Failed (1): other\nThe command exited with status 7" in body
    assert bench.transcript(failed).deliveries[0].status == "sent"

    marker.touch()
    bench.scheduler.edit(flaky[0].id, prompt="Back again")
    for task in flaky:
        bench.work(task)
    send_due(bench)
    send_summary(bench)
    assert titles(hook) == ["t0: recovered", "Tareas: 4 more alerts (recovered)"]

    bench.work(bench.create("$ false", name="alone", **options))
    send_due(bench)
    send_summary(bench)
    bench.sql(
        "UPDATE deliveries SET counted_at = :at WHERE counted_at IS NOT NULL", at=now() - timedelta(minutes=1)
    )
    bench.work(bench.create("$ false", name="later", **options))
    send_due(bench)
    assert titles(hook) == ["alone: failed", "later: failed"]


def test_a_storm_that_goes_on_is_told_rarely_but_a_new_cause_soon(bench, hook):
    made = bench.work(bench.create("$ false", model="script", trusted=True))

    def fail(times, reason):
        with bench.ctx.db.write() as tx:
            task, run = tasks.get(tx, made.task_id), runs.get(tx, made.id)
            for n in range(times):
                failed = run._replace(reason=reason.format(1000 + n))
                notices.about_run(bench.ctx, tx, task, failed, "failure", "failed")
        send_due(bench)

    def is_due_within_a_minute():
        return bool(
            bench.sql("SELECT 1 FROM deliveries WHERE due_by <= :at", at=now() + timedelta(minutes=1))
        )

    fail(600, "HTTP 401 for request req_{}.")
    assert is_due_within_a_minute()
    send_summary(bench)
    assert "and 588 more\nHTTP 401" in hook.accepted[-1]["message"]
    assert titles(hook) == ["task: failed"] * 3 + ["Tareas: 598 more alerts (failed)"]
    fail(5, "HTTP 401 for request req_9{}.")
    assert not is_due_within_a_minute()
    fail(1, "HTTP 402 for request req_{}.")
    assert is_due_within_a_minute()
