"""On SQLite the database's clock is that of each process, so stepping theirs steps everything."""

import pytest

from tests.faults.scenes import column, lines, queue_length, wait_for_ticks
from tests.support.servers import wait_for

HOUR = 3600


@pytest.fixture
def database():
    return "sqlite"


def test_a_clock_that_steps_forwards_and_back_doubles_no_slot(cluster, clock, marker):
    task = cluster.create(f"$ echo ran >> {marker}", schedule="every 90m", trusted=True)
    cluster.env |= clock.env
    cluster.start()

    clock.step(5 * HOUR)
    run = cluster.wait_until_finished(cluster.wait_for_run(task))
    assert (run.status, run.late) == ("succeeded", True)
    assert (run.due_at - task.next_run_at).total_seconds() == 3 * HOUR

    for step in (-2 * HOUR, 2 * HOUR):
        clock.step(step)
        wait_for_ticks(cluster, 2)
    assert (len(cluster.scheduler.runs()), lines(marker)) == (1, ["ran"])


def test_a_forward_step_does_not_take_a_run_from_a_healthy_worker(cluster, clock, hold):
    cluster.configure("[scheduler]\ntick_interval_secs = 1\n[worker]\nlease_secs = 20\n")
    run = cluster.run_now(cluster.create(f"$ {hold.command}", trusted=True))
    cluster.env |= clock.env
    cluster.start()
    hold.wait_until_started()
    # Just after a renewal, the next is furthest away.
    started = column(cluster, run, "renewed_at")
    wait_for(lambda: column(cluster, run, "renewed_at") != started, what="a renewal")

    clock.step(HOUR // 2)
    wait_for_ticks(cluster, 2)
    hold.release()
    assert cluster.wait_until_finished(run).status == "succeeded"
    assert (hold.starts, column(cluster, run, "crashes")) == (1, 0)


def test_a_backward_step_does_not_multiply_a_backlog(cluster, redis, clock):
    task = cluster.create(overlap="allow")
    clock.step(HOUR)
    cluster.start_beat(env=clock.env)
    cluster.run_now(task)
    wait_for(lambda: queue_length(redis), what="the first message")

    clock.step(-HOUR)
    cluster.run_now(task)
    wait_for_ticks(cluster, 6)
    assert queue_length(redis) == 2


def test_a_host_that_wakes_from_sleep_catches_up_once_and_repeats_nothing(cluster, clock, hold, marker):
    cluster.configure("[scheduler]\ntick_interval_secs = 1\n[worker]\nlease_secs = 4\n")
    hourly = cluster.create(f"$ echo ran >> {marker}", name="hourly", schedule="every 61m", trusted=True)
    running = cluster.run_now(cluster.create(f"$ {hold.command}", trusted=True))
    cluster.env |= clock.env
    cluster.start()
    hold.wait_until_started()

    for child in cluster.children:
        child.freeze()
    clock.step(9 * HOUR)
    hold.wait_until_gone()
    for child in cluster.children:
        child.thaw()

    assert "outcome is unknown" in cluster.wait_until_finished(running).reason
    assert cluster.wait_until_finished(cluster.wait_for_run(hourly)).late
    wait_for_ticks(cluster, 2)
    assert (len(cluster.scheduler.runs(hourly.id)), lines(marker), hold.starts) == (1, ["ran"], 1)
