from tests.faults.scenes import (
    Hold,
    column,
    lines,
    queue_length,
    wait_until_published,
)
from tests.support.servers import wait_for


def test_runs_survive_redis_flushed_restarted_and_frozen(cluster, redis, marker):
    cluster.start("--concurrency=1")
    task = cluster.create(f"$ echo $TAREAS_RUN_ID >> {marker}", trusted=True, overlap="allow")
    ran = []
    for fault in (redis.flush, redis.restart, redis.freeze):
        hold = Hold(cluster.folder, fault.__name__)
        running = cluster.run_now(cluster.create(f"$ {hold.command}", name=fault.__name__, trusted=True))
        hold.wait_until_started()
        queued = [cluster.run_now(task) for _ in range(3)]
        wait_until_published(cluster, 3)
        wait_for(lambda: queue_length(redis), what="messages that the fault can reach")

        fault()
        queued.append(cluster.run_now(task))
        wait_until_published(cluster, 4)
        hold.release()
        assert cluster.wait_until_finished(running).status == "succeeded"
        if fault == redis.freeze:
            cluster.beat.wait_for_log("Timeout")
            redis.thaw()

        assert [cluster.wait_until_finished(run).status for run in queued] == ["succeeded"] * 4
        assert hold.starts == 1
        ran += [run.id for run in queued]
    assert sorted(lines(marker)) == sorted(ran)


def test_a_worker_waits_quietly_while_redis_refuses_writes(cluster, redis, marker):
    with redis.client() as client:
        client.config_set("maxmemory", 1)
        worker, beat = cluster.start_worker(wait=False), cluster.start_beat()
        run = cluster.run_now(cluster.create(f"$ echo ran >> {marker}", trusted=True))
        for process in (worker, beat):
            process.wait_for_log("refuses writes: it is out of memory")
        client.config_set("maxmemory", 0)
    assert cluster.wait_until_finished(run).status == "succeeded"
    assert lines(marker) == ["ran"] and "Traceback" not in cluster.logs()


def test_a_run_that_is_called_from_its_line_while_redis_refuses_writes_is_not_lost(cluster, redis, hold):
    cluster.start("--concurrency=2")
    task = cluster.create(f"$ {hold.command}", trusted=True, overlap="allow")
    runs = [cluster.run_now(task) for _ in range(2)]
    wait_for(lambda: cluster.sql("SELECT id FROM runs WHERE line IS NOT NULL"), what="a run in the line")
    with redis.client() as client:
        client.config_set("maxmemory", 1)
        hold.release()
        cluster.worker.wait_for_log("refuses writes: it is out of memory")
        client.config_set("maxmemory", 0)
    assert [cluster.wait_until_finished(run).status for run in runs] == ["succeeded"] * 2
    assert hold.starts == 2 and "Traceback" not in cluster.logs()


def test_a_repeated_message_runs_nothing_twice(cluster, redis, marker):
    cluster.start_beat()
    run = cluster.run_now(cluster.create(f"$ echo ran >> {marker}", trusted=True))
    with redis.client() as client:
        message = wait_for(lambda: client.lindex("tareas", 0), what="the message")
        client.lpush("tareas", *[message] * 20)
        worker = cluster.start_worker()
        assert cluster.wait_until_finished(run).status == "succeeded"
        wait_for(lambda: not client.llen("tareas"), what="the copies to be taken")
    assert worker.terminate() == 0
    assert (lines(marker), column(cluster, run, "attempt")) == (["ran"], 1)


def test_a_worker_with_a_run_and_a_free_slot_outlives_redis(cluster, redis, hold):
    cluster.start("--concurrency=2")
    running = cluster.run_now(cluster.create(f"$ {hold.command}", trusted=True))
    hold.wait_until_started()
    task = cluster.create(name="next")
    # Which of its connections it finds closed first is a matter of chance.
    for outages in (1, 2, 3):
        redis.stop()
        wait_for(lambda n=outages: cluster.worker.log.count("Waiting for the broker") >= n, what="the outage")
        redis.start()
        wait_for(lambda n=outages: cluster.worker.log.count("The broker is back") >= n, what="its end")
    assert cluster.finish(task).status == "succeeded"
    hold.release()
    assert cluster.wait_until_finished(running).status == "succeeded"
    assert cluster.worker.terminate() == 0
    assert "Traceback" not in cluster.worker.log
