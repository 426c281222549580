"""A row that an outside transaction has locked, or a job that keeps failing, never holds up the clock."""

from contextlib import closing
from datetime import timedelta

import psycopg
import pytest

from tareas.broker.settings import Broker
from tareas.config.live import LiveSettings
from tareas.operations.config.sync import sync
from tareas.operations.health import health
from tareas_beat.jobs import job as jobs
from tareas_beat.jobs.pruner import Pruner
from tareas_beat.scheduler import SqlScheduler
from tests.support.servers import wait_for
from tests.support.site import now

TASK = '[[scheduler.tasks]]\nname = "filed"\nschedule = "manual"\nmodel = "script"\nprompt = "{}"\n'


@pytest.fixture
def database():
    return "postgres"


@pytest.fixture
def outside(database_url):
    with closing(psycopg.connect(database_url.replace("+psycopg", ""))) as connection:
        yield connection


@pytest.fixture
def start_beat(bench, redis, monkeypatch):
    """A real beat, whose ticks the test takes."""
    started = []
    monkeypatch.setattr(jobs, "_LASTING_SECS", 0)

    def start():
        app = Broker(redis.url).celery_app("test")
        app.conf.update(tareas_config=LiveSettings(bench.ctx.settings, "beat", bench.env))
        started.append(SqlScheduler(app))
        return started[-1]

    yield start
    for beat in started:
        beat.close()


def until(beat, condition, what):
    """Any outage would be raised."""
    return wait_for(lambda: beat._work(beat._ctx) is not None and condition(), what=what)


def ago(**span):
    return now() - timedelta(**span)


def make_due(bench, task):
    bench.sql("UPDATE scheduled_tasks SET next_run_at = :at WHERE id = :id", at=now(), id=task.id)


def the_clock_goes_on(bench, beat):
    task = bench.create(name="clock", model="script")
    make_due(bench, task)
    until(beat, lambda: bench.scheduler.runs(task.id), "a run of another task")


def shown(bench, job):
    return [trouble for trouble in health.troubles(bench.ctx) if trouble.key == f"job {job}"]


def lapsed(bench):
    run = bench.scheduler.run(bench.create(model="script").id)
    bench.claim(run)
    bench.sql("UPDATE runs SET lease_until = :at WHERE id = :id", at=ago(seconds=1), id=run.id)
    return lambda: bench.transcript(run).status == "queued"


def expired(bench):
    run = bench.work(bench.create("$ true", model="script"))
    bench.sql("UPDATE approvals SET alarm_at = :at, expires_at = :at", at=ago(seconds=1))
    return lambda: bench.transcript(run).status == "failed"


def to_remind(bench):
    bench.work(bench.create("$ true", model="script"))
    bench.sql("UPDATE approvals SET alarm_at = :at", at=ago(seconds=1))
    return lambda: bench.sql("SELECT 1 FROM approvals WHERE reminded")


def overdue(bench):
    bench.create(model="script", expect_success_every="1d")
    bench.sql("UPDATE scheduled_tasks SET overdue_at = :at", at=ago(seconds=1))
    return lambda: bench.sql("SELECT 1 FROM scheduled_tasks WHERE alerted_at IS NOT NULL")


def old_trouble(bench):
    bench.sql("INSERT INTO troubles (key, title, since) VALUES ('old', 'Old.', :at)", at=now())
    return lambda: not bench.sql("SELECT 1 FROM troubles WHERE key = 'old'")


def edited_file(bench):
    bench.configure(TASK.format("old"))
    sync(bench.ctx)
    bench.configure(TASK.format("new"))
    return lambda: bench.scheduler.get("filed").prompt == "new"


@pytest.mark.parametrize(
    ("prepare", "table", "job"),
    [
        (lapsed, "scheduled_tasks", "recovery of runs"),
        (expired, "runs", "reminding and expiry"),
        (to_remind, "approvals", "reminding and expiry"),
        (overdue, "scheduled_tasks", "check for overdue tasks"),
        (old_trouble, "troubles", "watch for trouble"),
        (edited_file, "scheduled_tasks", "sync of the config file"),
    ],
)
def test_a_job_that_meets_a_locked_row_is_shown_and_finishes_later(
    bench, start_beat, outside, caplog, prepare, table, job
):
    is_done = prepare(bench)
    outside.execute(f"SELECT 1 FROM {table} FOR UPDATE")
    beat = start_beat()
    the_clock_goes_on(bench, beat)
    [trouble] = until(beat, lambda: shown(bench, job), "the trouble")
    assert ("lock timeout" in trouble.detail, trouble.stops_work, bool(is_done())) == (True, False, False)
    assert f"Beat's {job} failed" in caplog.text
    outside.rollback()
    for chore in beat._chores.values():
        chore.next_at = 0
    until(beat, is_done, "the job")


def test_a_reload_that_meets_a_locked_row_is_applied_later(bench, start_beat, outside):
    bench.configure(TASK.format("old"))
    beat = start_beat()
    until(beat, bench.scheduler.list, "the first sync")
    outside.execute("SELECT 1 FROM scheduled_tasks FOR UPDATE")
    bench.configure(TASK.format("newer"))
    until(beat, lambda: shown(bench, "sync of the config file"), "the trouble")
    the_clock_goes_on(bench, beat)
    outside.rollback()
    until(beat, lambda: bench.scheduler.get("filed").prompt == "newer", "the reload")


def test_a_locked_run_keeps_no_other_from_being_recovered(bench, start_beat, outside):
    first = lapsed(bench)
    outside.execute("SELECT 1 FROM runs FOR UPDATE")
    until(start_beat(), lapsed(bench), "the second run's recovery")
    assert not first()


def test_a_task_that_the_database_refuses_to_fire_leaves_the_rest_of_its_batch(bench, start_beat, outside):
    tasks = [bench.create(name=name, model="script") for name in ("one", "bad", "two", "three")]
    outside.execute(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'not this one'; END$$;"
        "CREATE TRIGGER refuse BEFORE INSERT ON runs FOR EACH ROW WHEN (NEW.task_name = 'bad') "
        "EXECUTE FUNCTION refuse()"
    )
    outside.commit()
    try:
        for task in tasks:
            make_due(bench, task)
        beat = start_beat()
        until(beat, lambda: len(bench.scheduler.runs()) == 3, "the other runs")
        [trouble] = shown(bench, "firing")
        assert ("not this one" in trouble.detail, trouble.stops_work) == (True, True)
    finally:
        outside.execute("DROP FUNCTION refuse CASCADE")
        outside.commit()
    until(beat, lambda: bench.scheduler.runs("bad"), "its run")


def test_a_table_that_cannot_be_read_is_no_outage(bench, start_beat, outside):
    beat = start_beat()
    task = bench.create(model="script")
    make_due(bench, task)
    outside.execute("LOCK TABLE deliveries")
    until(beat, lambda: bench.sql("SELECT 1 FROM runs"), "the run")
    assert not beat._grace.lasts


@pytest.mark.parametrize("table", ["runs", "steps", "deliveries"])
def test_pruning_leaves_a_locked_row_for_later_and_deletes_the_rest(bench, outside, table):
    bench.configure('[channels]\ndefault = "json://127.0.0.1:9"')
    task = bench.create("$ echo done", model="script", trusted=True)
    for _ in range(3):
        bench.work(task)
    bench.sql("UPDATE scheduled_tasks SET last_success_run_id = NULL")
    bench.sql("UPDATE runs SET finished_at = :at", at=ago(days=999))
    bench.sql("UPDATE deliveries SET status = 'sent', not_before = NULL, created_at = :at", at=ago(days=999))
    outside.execute(f"SELECT 1 FROM {table} LIMIT 1 FOR UPDATE")
    Pruner(bench.ctx).run()
    assert len(bench.sql(f"SELECT 1 FROM {table}")) == 1
    assert len(bench.sql("SELECT 1 FROM runs UNION ALL SELECT 1 FROM deliveries")) == 1
    outside.rollback()
    Pruner(bench.ctx).run()
    assert not bench.sql(f"SELECT 1 FROM {table}")
