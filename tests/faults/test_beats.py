from datetime import timedelta
from itertools import pairwise

import pytest

from tareas.store.upkeep.agenda import Changes
from tests.faults.scenes import lines, wait_until_published
from tests.support.servers import wait_for

both_databases = pytest.mark.parametrize("database", ["sqlite", "postgres"])


@both_databases
def test_three_beats_make_one_run_and_one_message_per_slot(cluster, redis):
    for beat in [cluster.start_beat(wait=False) for _ in range(3)]:
        beat.wait_for_log("Beat is ready")
    tasks = [cluster.create(name=f"task {n}", schedule="every 1s", overlap="allow") for n in range(30)]
    wait_for(lambda: len(cluster.scheduler.runs(tasks[-1].id)) >= 4, what="four slots")

    for task in tasks:
        cluster.scheduler.pause(task.id)
        runs = cluster.scheduler.runs(task.id)[::-1]
        assert runs[0].due_at == task.next_run_at or runs[0].late
        for earlier, later in pairwise(runs):
            gap = later.due_at - earlier.due_at
            assert gap == timedelta(seconds=1) or (later.late and gap > timedelta(seconds=1))
    run_ids = {run.id for run in cluster.scheduler.runs(limit=None)}
    with redis.client() as client:
        wait_for(lambda: client.llen("tareas") >= len(run_ids), what="the messages")
        assert client.llen("tareas") == len(run_ids)


def test_a_beat_killed_between_commit_and_publish_loses_nothing(cluster, redis, marker):
    cluster.start()
    # With Redis gone, no message can follow the commit, however late the kill comes.
    redis.stop()
    run = cluster.wait_for_run(cluster.create(f"$ echo ran >> {marker}", schedule="in 1s", trusted=True))
    wait_until_published(cluster, 1)
    cluster.beat.kill()
    redis.start()

    cluster.start_beat().wait_for_log("Published 1 run again")
    assert cluster.wait_until_finished(run).status == "succeeded"
    assert lines(marker) == ["ran"]


@both_databases
def test_new_work_starts_without_waiting_for_the_tick(cluster, marker):
    cluster.configure("[scheduler]\ntick_interval_secs = 3600\n")
    cluster.start()
    run = cluster.wait_for_run(cluster.create(f"$ echo ran >> {marker}", schedule="in 2s"))
    cluster.scheduler.approve(cluster.wait_for_approval(run).id)
    assert cluster.wait_until_finished(run).status == "succeeded"
    assert lines(marker) == ["ran"]


@both_databases
def test_each_kind_of_new_work_ends_the_sleep_of_beat(bench):
    """Beat also looks for lost messages every few seconds, which would hide a missing wake-up."""
    changes = Changes(bench.ctx.db)

    def asleep():
        wait_for(lambda: not changes.wait(0.05), what="quiet")

    asleep()
    task = bench.create("$ true", model="script")
    assert changes.wait(60)
    asleep()
    run = bench.scheduler.run(task.id)
    assert changes.wait(60)
    [approval] = bench.resume(run).approvals
    asleep()
    bench.scheduler.approve(approval.id)
    assert changes.wait(60)
    changes.close()
