import pytest

from tests.faults.scenes import column, commands_of, lines, other_config
from tests.support.servers import wait_for

both_pools = pytest.mark.parametrize("pool", ["--pool=threads", "--pool=prefork"])


@both_pools
def test_sigterm_lets_the_step_finish_and_hands_the_run_on(cluster, pool, hold, marker):
    cluster.start_beat(wait=False)
    patient = other_config(cluster, "[worker]\ngrace_secs = 600\n")
    leaving = cluster.start_worker(pool, "--concurrency=2", env=patient)
    run = cluster.run_now(cluster.create(f"$ {hold.command}\n$ echo next >> {marker}", trusted=True))
    hold.wait_until_started()
    leaving.process.terminate()
    leaving.wait_for_log("Worker is stopping")
    hold.release()

    assert leaving.process.wait(60) == 0
    assert (cluster.transcript(run).status, lines(marker)) == ("queued", [])
    assert cluster.status().workers == []

    cluster.start_worker(wait=False)
    ended = cluster.wait_until_finished(run)
    assert (ended.status, commands_of(ended)) == ("succeeded", ["done", "done"])
    assert (hold.starts, lines(marker), column(cluster, run, "crashes")) == (1, ["next"], 0)


@both_pools
def test_a_step_that_outlasts_the_grace_is_interrupted_even_with_redis_gone(cluster, redis, pool, hold):
    cluster.start_beat(wait=False)
    hasty = other_config(cluster, "[worker]\ngrace_secs = 0.5\n")
    leaving = cluster.start_worker(pool, "--concurrency=2", env=hasty)
    run = cluster.run_now(cluster.create(f"$ {hold.command}", trusted=True))
    hold.wait_until_started()
    redis.stop()
    leaving.process.terminate()

    hold.wait_until_gone()
    ended = cluster.wait_until_finished(run)
    assert (ended.status, commands_of(ended)) == ("failed", ["interrupted"])
    assert "outcome is unknown" in ended.reason
    wait_for(lambda: not leaving.alive, what="the worker to exit")
