"""On a worker with a single slot, whatever held it would stop every other run."""

from datetime import timedelta

import pytest

from tests.faults.scenes import (
    CONFIG,
    MODEL,
    column,
    commands_of,
    json_lines,
    lines,
    queue_length,
    wait_for_ticks,
)
from tests.support.cluster import Cluster
from tests.support.model_server import drop, error, terminal, text
from tests.support.servers import RedisServer, wait_for
from tests.support.site import now


@pytest.fixture(scope="module")
def running(tmp_path_factory, postgres, _model_server):
    folder, env = tmp_path_factory.mktemp("one-slot"), _model_server.env | {"TAREAS_MODEL": MODEL}
    config = CONFIG + '[log]\nformat = "json"\n'
    with (
        RedisServer(folder) as redis,
        Cluster(folder, postgres.new_database(), redis.url, config=config, env=env) as made,
    ):
        made.redis = redis
        yield made.start("--concurrency=1")


@pytest.fixture
def cluster(running, model):
    yield running
    for task in running.scheduler.list():
        running.scheduler.delete(task.id)


def test_twenty_runs_that_wait_for_approval_do_not_delay_the_next(cluster):
    asking = cluster.create("$ true", model="script", overlap="allow")
    waiting = [cluster.run_now(asking) for _ in range(20)]
    assert cluster.finish(cluster.create(name="next", model="script")).status == "succeeded"
    wait_for(lambda: len(cluster.scheduler.approvals()) == 20, what="twenty approvals")
    assert {cluster.scheduler.get_run(run.id).status for run in waiting} == {"waiting"}


@pytest.mark.parametrize("fault", [error(429), error(503), drop()], ids=["429", "503", "dropped"])
def test_a_passing_model_error_is_retried_without_repeating_a_command(cluster, model, marker, fault):
    model.replies(terminal(f"echo ran >> {marker}"), fault, text("done"))
    ended = cluster.finish(cluster.create(trusted=True))
    assert (ended.status, lines(marker)) == ("succeeded", ["ran"])
    assert [request.turn for request in model.requests] == [0, 1, 1]
    assert (column(cluster, ended, "attempt"), column(cluster, ended, "crashes")) == (2, 0)


def test_retry_after_is_honoured_without_holding_the_worker(cluster, model):
    model.replies(error(429, retry_after=1800), text("done"))
    began = now()
    run = cluster.run_now(cluster.create())
    wait_for(lambda: "again in 1800 s" in (cluster.scheduler.get_run(run.id).reason or ""), what="the retry")
    assert column(cluster, run, "ready_at") >= began + timedelta(seconds=1800)
    assert cluster.finish(cluster.create(name="next", model="script")).status == "succeeded"
    assert len(model.requests) == 1

    cluster.sql("UPDATE runs SET ready_at = :now WHERE id = :run", now=now(), run=run.id)
    assert cluster.wait_until_finished(run).output == "done"


@pytest.mark.parametrize("status", [401, 402, 404])
def test_a_lasting_model_error_fails_the_run_at_once_with_its_cause(cluster, model, status):
    model.respond_with(lambda _: error(status, "The provider's own words"))
    ended = cluster.finish(cluster.create())
    assert (ended.status, len(model.requests)) == ("failed", 1)
    assert f"HTTP {status}" in ended.reason
    assert "The provider's own words" in ended.reason


def test_a_slow_backlog_is_not_published_again(cluster, hold):
    cluster.run_now(cluster.create(f"$ {hold.command}", name="slow", trusted=True, model="script"))
    hold.wait_until_started()
    task = cluster.create(overlap="allow", model="script")
    backlog = [cluster.run_now(task) for _ in range(20)]
    # Longer than the slack within which no message counts as lost, and two looks more.
    wait_for_ticks(cluster, 10)
    assert queue_length(cluster.redis) == 20

    hold.release()
    assert {cluster.wait_until_finished(run).status for run in backlog} == {"succeeded"}


def test_cancel_ends_the_running_command_and_frees_the_slot(cluster, hold, marker):
    prompt = f"$ {hold.command}\n$ echo next >> {marker}"
    run = cluster.run_now(cluster.create(prompt, trusted=True, model="script"))
    hold.wait_until_started()
    assert cluster.cli("cancel", run.id).returncode == 0
    hold.wait_until_gone()

    assert cluster.finish(cluster.create(name="next", model="script")).status == "succeeded"
    ended = cluster.transcript(run)
    assert (ended.status, commands_of(ended), lines(marker)) == ("cancelled", ["interrupted"], [])


def test_json_logs_carry_the_run_id(cluster):
    run = cluster.finish(cluster.create(name="report", model="script"))
    [line] = wait_for(lambda: [line for line in json_lines(cluster.worker) if line.get("run_id") == run.id])
    assert (line["process"], line["level"], line["message"]) == ("worker", "info", "report: succeeded")
    assert "Beat is ready." in [line["message"] for line in json_lines(cluster.beat)]
