import os

from tests.faults.scenes import other_config, wait_for_ticks
from tests.support.receivers import HttpReceiver
from tests.support.servers import wait_for


def test_a_run_waits_for_a_worker_of_its_queue_and_status_says_so(cluster):
    unserved = 'No worker serves the queue "attic".'
    cluster.start()
    run = cluster.run_now(cluster.create("$ echo $PPID", queue="attic", trusted=True))
    assert cluster.finish(cluster.create(name="other")).status == "succeeded"
    assert cluster.scheduler.get_run(run.id).status == "queued"
    assert unserved in cluster.status().warnings

    # The command's parent is the worker itself, so a queue with a pool's name did not choose that pool.
    attic = cluster.spawn("tareas", "worker", "--queues", "attic,gpu-prefork").wait_for_log("Worker is ready")
    assert cluster.wait_until_finished(run).output == str(attic.pid)
    assert unserved not in cluster.status().warnings


def test_status_reports_beats_with_different_files_and_fails_once_they_are_silent(cluster):
    cluster.configure("[scheduler]\ntick_interval_secs = 3600\n")
    other = other_config(cluster, "[scheduler]\ntick_interval_secs = 1\n")
    steady, silent = cluster.start_beat(wait=False), cluster.start_beat(env=other)
    steady.wait_for_log("Beat is ready")
    warning = wait_for(lambda: next((w for w in cluster.status().warnings if "different config" in w), None))
    assert str(cluster.config_path) in warning
    assert other["TAREAS_CONFIG"] in warning

    silent.kill()
    assert cluster.cli("status").returncode == 0
    assert steady.terminate() == 0
    wait_for(lambda: not cluster.status().ok, what="three silent ticks")
    done = cluster.cli("status")
    assert done.returncode == 1
    assert "No beat has been heard for three ticks" in done.stdout + done.stderr


def test_the_heartbeat_is_pinged_only_while_a_run_could_start(cluster, redis):
    with HttpReceiver() as monitor:

        def further_pings():
            # The first ticks let a ping arrive that was already on its way.
            wait_for_ticks(cluster, 3)
            monitor.pings.clear()
            wait_for_ticks(cluster, 3)
            return len(monitor.pings)

        cluster.configure(f'[scheduler]\ntick_interval_secs = 0.3\nheartbeat_url = "{monitor.http_url}/up"\n')
        cluster.start_beat()
        wait_for_ticks(cluster, 3)
        assert monitor.pings == []

        worker = cluster.start_worker()
        wait_for(lambda: "/up" in monitor.pings, what="a ping")
        redis.stop()
        assert further_pings() == 0
        redis.start()
        wait_for(lambda: monitor.pings, what="the pings to resume")
        assert worker.terminate() == 0
        assert further_pings() == 0


def test_a_worker_keeps_the_scheduling_policy_that_its_commands_inherit(service):
    assert os.sched_getscheduler(service.worker.pid) == os.sched_getscheduler(0)
