"""A run whose files are on one host goes on there, or not at all."""

import shutil
from datetime import timedelta

import pytest

from tareas.config.home import host_id
from tareas.operations.health import health
from tareas.store.upkeep import processes
from tests.support.bench import Bench
from tests.support.model_server import terminal, text
from tests.support.servers import wait_for
from tests.support.site import now

BACKUP = "$ echo rows > dump.sql\n$ cat dump.sql"


@pytest.fixture
def other(bench, tmp_path):
    """A second home on the same database."""
    url = bench.env.get("TAREAS_DATABASE_URL") or f"sqlite:///{bench.home}/tareas.db"
    bench.ctx.migrate()
    env = {name: value for name, value in bench.env.items() if name != "TAREAS_HOME"}
    with Bench(tmp_path / "other", url, env=env) as made:
        yield made


def half_done(bench, **options):
    """A run that has written its file, and whose last command has just been approved."""
    task = bench.create(BACKUP, model="script", **options)
    run = bench.work(task)
    bench.scheduler.approve(bench.scheduler.approvals()[0].id)
    assert bench.resume(run).status == "waiting"
    bench.scheduler.approve(bench.scheduler.approvals()[0].id)
    return run


def after(delay, worker, run):
    """Offers the run again, once it has waited that long."""
    worker.sql(
        "UPDATE runs SET ready_at = NULL, waiting_since = :at WHERE id = :id", at=now() - delay, id=run.id
    )
    return worker.resume(run)


def announce(site):
    host = host_id(site.ctx.settings)
    with site.ctx.db.write() as tx:
        presence = processes.Presence(host, "worker", "worker", timedelta(hours=1), ("tareas",), host)
        processes.announce(tx, presence)


def test_a_run_waits_for_the_worker_with_its_files_and_health_says_so(cluster, tmp_path):
    homes = [
        {"TAREAS_HOME": str(tmp_path / name), "TAREAS_CONFIG": str(cluster.config_path)} for name in "ab"
    ]
    cluster.start_beat(wait=False)
    first = cluster.start_worker(env=homes[0])
    run = cluster.run_now(cluster.create("$ touch dump.sql\n$ ls", allow=["touch *"]))
    request = cluster.wait_for_approval(run)
    cluster.start_worker(env=homes[1], wait=False)
    first.terminate()
    cluster.scheduler.approve(request.id)

    host = (tmp_path / "a/host-id").read_text().strip()
    wait_for(lambda: "is away" in (cluster.scheduler.get_run(run.id).reason or ""), what="the reason")
    assert host in cluster.scheduler.get_run(run.id).reason
    [trouble] = health.troubles(cluster.ctx)
    assert (trouble.title, host in trouble.detail) == ("Runs are waiting for their host.", True)

    cluster.start_worker(env=homes[0], wait=False)
    ended = cluster.wait_until_finished(run)
    assert (ended.status, ended.steps[-1].output) == ("succeeded", "dump.sql\n")
    assert not (tmp_path / "b/work").exists()
    assert health.troubles(cluster.ctx) == []


def test_a_home_is_the_same_host_under_another_host_name(bench, monkeypatch):
    run = half_done(bench)
    monkeypatch.setattr("socket.gethostname", lambda: "a-new-container")
    assert bench.resume(run).status == "succeeded"


def test_a_shared_workdir_does_not_move_a_run_but_frees_the_next(bench, other, tmp_path):
    run = half_done(bench, workdir=str(tmp_path))
    assert other.resume(run).status == "queued"
    assert after(timedelta(0), bench, run).status == "succeeded"
    assert other.work(bench.scheduler.get(run.task_id)).status == "waiting"


def test_a_run_that_has_written_nothing_goes_on_anywhere(bench, other):
    run = bench.work(bench.create("$ echo hello", model="script"))
    bench.scheduler.approve(bench.scheduler.approvals()[0].id)
    assert other.resume(run).status == "succeeded"


def test_after_a_wipe_the_run_fails_and_the_task_starts_afresh(bench, other):
    run = half_done(other)
    shutil.rmtree(other.home)
    assert after(timedelta(0), other, run).status == "queued"
    assert after(timedelta(minutes=59), other, run).status == "queued"
    ended = after(timedelta(minutes=61), other, run)
    assert (ended.status, len(ended.steps), "host_wait" in ended.reason) == ("failed", 1, True)
    assert other.work(bench.scheduler.get(run.task_id)).status == "waiting"


def test_a_run_whose_folder_was_deleted_fails(bench):
    run = half_done(bench)
    shutil.rmtree(bench.home / "work")
    ended = bench.resume(run)
    assert (ended.status, len(ended.steps), "is gone" in ended.reason) == ("failed", 1, True)


def test_a_host_that_is_only_busy_is_not_given_up(bench, other):
    run = half_done(bench)
    announce(bench)
    other.resume(run)
    waiting = after(timedelta(hours=2), other, run)
    assert (waiting.status, "away" in waiting.reason) == ("queued", False)


def test_a_task_stays_with_its_folder_until_its_queue_changes(bench, other):
    task = bench.create("$ echo item >> seen; wc -l < seen", model="script", trusted=True)
    bench.work(task)
    run = other.work(task)
    assert run.status == "queued"
    assert after(timedelta(0), bench, run).steps[0].output == "2\n"
    bench.scheduler.edit(task.id, queue="elsewhere")
    assert other.work(task).steps[0].output == "1\n"


def test_a_lost_host_costs_one_run_even_if_late_runs_are_skipped(bench, other):
    task = bench.create("$ touch seen", model="script", trusted=True, catch_up="5m")
    bench.work(task)
    run = other.work(task)
    other.sql(
        "UPDATE runs SET manual = false, due_at = :at WHERE id = :id",
        at=now() - timedelta(hours=2),
        id=run.id,
    )
    assert after(timedelta(hours=2), other, run).status == "failed"
    assert other.work(task).status == "succeeded"


def test_with_no_wait_only_a_run_that_is_half_done_fails(bench, other):
    other.configure('[worker]\nhost_wait = "0s"')
    task = bench.create("$ touch seen", name="watcher", model="script", trusted=True)
    bench.work(task)
    assert other.work(task).status == "succeeded"
    assert other.resume(half_done(bench)).status == "failed"


def test_a_reply_goes_to_the_host_of_the_run_that_it_answers(bench, other, model, tmp_path):
    model.replies(terminal("echo 3 > count"), text("Counted."))
    run = bench.work(bench.create(trusted=True, workdir=str(tmp_path)))
    waiting = other.resume(bench.scheduler.reply(run.id, "And the file?"))
    assert (waiting.status, host_id(bench.ctx.settings) in waiting.reason) == ("queued", True)


def test_the_retry_of_a_removed_task_goes_to_its_folder_until_that_host_is_lost(bench, other):
    task = bench.create("$ echo item >> seen; wc -l < seen", model="script", trusted=True)
    first = bench.work(task)
    bench.scheduler.delete(task.id)
    retry = other.resume(bench.scheduler.retry(first.id))
    assert retry.status == "queued"
    assert after(timedelta(0), bench, retry).output == "2"
    retry = other.resume(bench.scheduler.retry(first.id))
    assert after(timedelta(hours=2), other, retry).status == "failed"
    assert other.resume(bench.scheduler.retry(first.id)).output == "1"
