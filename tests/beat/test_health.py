"""One verdict on health, and one message for each trouble."""

from datetime import timedelta

from tareas.operations.health import health, status
from tareas.store.runs import outbox
from tareas.store.upkeep import processes
from tareas_beat.jobs.trouble_watch import TroubleWatch
from tests.support.model_server import text
from tests.support.site import now


def announce(bench, role, **about):
    with bench.ctx.db.write() as tx:
        processes.announce(tx, processes.Presence(role, role, role, timedelta(hours=1), **about))


def verdict(bench):
    """What `status` says, after checking that pages and /healthz would say the same."""
    found = status.status(bench.ctx)
    assert found.problems == status.brief_status(bench.ctx).problems
    assert found.ok == (not health.problems(health.troubles(bench.ctx)))
    return " ".join(found.problems)


def ago(secs):
    return now() - timedelta(seconds=secs)


def test_runs_that_nobody_takes_are_a_problem_however_often_they_are_published(bench):
    announce(bench, "beat")
    announce(bench, "worker", queues=("tareas",))
    task = bench.create("Hello", model="script", queue="gpuu", overlap="allow")
    bench.scheduler.run(task.id)
    assert verdict(bench) == ""
    bench.sql("UPDATE runs SET ready_at = :at", at=ago(50))
    assert "Beat has stopped working" in verdict(bench)
    bench.sql("UPDATE runs SET ready_at = NULL, published_at = :at", at=now())
    assert '"gpuu", which no worker serves' in verdict(bench)

    bench.scheduler.edit(task.id, queue=None)
    assert verdict(bench) == ""
    bench.sql("UPDATE runs SET ready_at = NULL, published_at = :at", at=ago(50))
    with bench.ctx.db.write() as tx:
        assert outbox.take_published_before(tx, "tareas", now(), 10)
    assert "are idle, yet a run has waited" in verdict(bench)
    assert status.status(bench.ctx).oldest_wait_secs >= 50

    assert bench.claim(bench.scheduler.run(task.id))
    assert verdict(bench) == ""
    bench.sql("UPDATE runs SET waiting_since = :at WHERE status = 'queued'", at=ago(601))
    assert "has waited 10m" in verdict(bench)


def test_a_spent_budget_is_told_once_even_if_a_silent_task_spent_it(bench, model):
    announce(bench, "beat")
    announce(bench, "worker", queues=("tareas",), max_daily_cost=0.5)
    model.respond_with(lambda _: text("done", usage={"cost": 0.6}))
    bench.work(bench.create(notify=[]))
    assert "max_daily_cost is $0.5" in verdict(bench)
    [task] = bench.scheduler.list(state="attention")
    assert "max_daily_cost is $0.5" in task.troubles[0].reason
    for _ in range(2):
        TroubleWatch(bench.ctx, None).run()
    assert bench.titles() == ["Tareas: the daily budget is spent"]


def test_trouble_is_told_once_it_lasts_and_again_only_when_it_is_over(bench):
    def look(column=None):
        if column:
            bench.sql(f"UPDATE troubles SET {column} = :at", at=ago(60))
        TroubleWatch(bench.ctx, None).run()
        return bench.titles()

    announce(bench, "beat", broker_trouble="Redis refuses writes.")
    assert verdict(bench) == "Redis refuses writes."
    assert look() == []
    assert look("since") == look() == ["Tareas: the broker takes no runs"]
    for trouble in (None, "Redis refuses writes.", None):
        announce(bench, "beat", broker_trouble=trouble)
        assert len(look()) == 1
    assert look("over_since") == look() == ["Tareas: the broker takes no runs", "Tareas: working again"]
