import threading

import pytest

from tareas.store.runs.runs import RunTakenError
from tareas_beat.jobs.recovery import recover_lapsed
from tareas_workers.runs.attempt import StepKey
from tests.faults.scenes import MODEL, SHORT_LEASE, column, commands_of, lines, other_config
from tests.support.model_server import terminal, text
from tests.support.servers import wait_for
from tests.support.site import now


def start_doomed_worker(cluster, *flags):
    """Its model is loaded before it takes a run, so that the imports cannot cost it a lease."""
    env = other_config(cluster, SHORT_LEASE) | {"TAREAS_MODEL": MODEL}
    cluster.start_beat(wait=False)
    return cluster.start_worker(*flags, env=env)


def test_a_killed_workers_run_resumes_from_its_journal(cluster, model, marker, hold):
    model.replies(
        terminal(f"echo first >> {marker}"),
        terminal(hold.command),
        terminal(hold.command),
        terminal(f"echo last >> {marker}"),
        text("done"),
    )
    doomed = start_doomed_worker(cluster)
    run = cluster.run_now(cluster.create(model=MODEL, trusted=True))
    hold.wait_until_started()
    doomed.kill()
    hold.wait_until_gone()
    cluster.start_worker(wait=False)

    ended = cluster.wait_until_finished(run)
    remarks = "Interrupted, with unknown outcome: 1 step. Refused and not run: 1 step."
    assert (ended.status, ended.reason) == ("succeeded", remarks)
    assert commands_of(ended) == ["done", "interrupted", "refused", "done"]
    assert (lines(marker), hold.starts) == (["first", "last"], 1)
    assert [request.turn for request in model.requests] == [0, 1, 2, 3, 4]
    assert model.requests[2].results[-1].startswith("Interrupted")


def test_a_frozen_workers_command_is_ended_and_the_woken_worker_writes_nothing(cluster, model, hold):
    answer = threading.Event()
    model.replies(terminal(hold.command), text("done", hold=answer))
    doomed = start_doomed_worker(cluster)
    run = cluster.run_now(cluster.create(model=MODEL, trusted=True))
    hold.wait_until_started()
    doomed.freeze()
    hold.wait_until_gone()
    cluster.start_worker(wait=False)
    wait_for(lambda: len(model.requests) == 2, what="the other worker to resume the run")

    # The run is running again, so only its attempt tells the two workers apart.
    before = cluster.transcript(run)
    doomed.thaw()
    doomed.wait_for_log("dropped here")
    assert cluster.transcript(run) == before

    answer.set()
    ended = cluster.wait_until_finished(run)
    assert (ended.status, ended.output, commands_of(ended)) == ("failed", "done", ["interrupted"])
    assert (column(cluster, run, "attempt"), hold.starts) == (2, 1)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_an_earlier_attempt_cannot_write_while_a_later_one_runs(bench):
    run = bench.scheduler.run(bench.create(model="script").id)
    earlier = bench.claim(run)
    bench.sql("UPDATE runs SET lease_until = :past", past=now())
    assert recover_lapsed(bench.ctx, errors=None)
    later = bench.claim(run)

    with pytest.raises(RunTakenError):
        earlier.record(StepKey(1, 1), "note", "done", "stale", "")
    assert bench.carry_on(earlier).status == "running"
    ended = bench.carry_on(later)
    assert (ended.status, ended.steps) == ("succeeded", [])


def test_a_run_that_keeps_killing_prefork_children_fails_after_three_crashes(cluster, model, marker):
    model.respond_with(lambda asked: terminal(f"echo {asked.turn} >> {marker}; kill -9 $PPID; sleep 600"))
    worker = start_doomed_worker(cluster, "--pool=prefork", "--concurrency=1")

    ended = cluster.wait_until_finished(cluster.run_now(cluster.create(model=MODEL, trusted=True)), 120)
    assert ended.status == "failed"
    assert "crashed or froze 3 times" in ended.reason
    assert (commands_of(ended), lines(marker)) == (["interrupted"] * 3, ["0", "1", "2"])

    assert (
        cluster.finish(cluster.create("$ echo fine", name="next", trusted=True, model="script")).output
        == "fine"
    )
    assert worker.terminate() == 0


def test_an_approved_command_runs_once_after_everything_restarts(cluster, redis, marker):
    cluster.start()
    run = cluster.run_now(cluster.create(f"$ echo ran >> {marker}"))
    approval = cluster.wait_for_approval(run)
    cluster.beat.kill()
    cluster.worker.kill()
    cluster.scheduler.approve(approval.id)
    redis.restart()
    assert lines(marker) == []

    cluster.start()
    assert cluster.wait_until_finished(run).status == "succeeded"
    assert lines(marker) == ["ran"]
