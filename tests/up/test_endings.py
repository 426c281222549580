"""The ways in which `tareas up` ends badly. The good ones close the other tests."""

import os

from tareas.config.running_up import up_is_running
from tests.support.cluster import Cluster
from tests.support.servers import wait_for
from tests.up import running


def test_sigkill_leaves_no_process_not_even_a_running_command(tmp_path):
    with Cluster(tmp_path, env=running.own_ports()) as cluster:
        up = running.start_up(cluster).wait_for_log("No model is set")
        assert "No model is set" in cluster.cli("status", env={"TAREAS_MODEL": "script"}).stdout
        prompt = f"$ touch {tmp_path}/started; sleep 600"
        cluster.run_now(cluster.create(prompt, model="script", trusted=True))
        wait_for((tmp_path / "started").exists)
        wait_for(lambda: "sleep" in [process.name() for process in running.descendants(up.pid)])
        processes = running.descendants(up.pid)

        up.kill()
        running.wait_until_gone(processes)
        assert not up_is_running(cluster.home)


def test_a_child_that_cannot_start_stops_up_with_its_own_words(tmp_path):
    (tmp_path / "redis-server").write_text("#!/bin/sh\necho 'no room for a socket'; exit 3\n")
    (tmp_path / "redis-server").chmod(0o755)
    with Cluster(tmp_path, env=running.own_ports()) as cluster:
        done = cluster.cli("up", env={"PATH": f"{tmp_path}{os.pathsep}{cluster.env['PATH']}"})
    assert done.returncode == 1
    assert "broker no room for a socket" in done.stdout
    assert done.stderr == "Broker could not start (exit status 3). The lines above say why.\n"


def test_a_config_task_that_is_now_refused_waits_and_does_not_end_up(tmp_path):
    table = '[[scheduler.tasks]]\nschedule = "daily"\nmodel = "script"\ntrusted = true\n'
    config = (
        '[agent]\nmodel = "ollama:own"\nmax_daily_cost = 20\n'
        f'{table}name = "Tidy"\nprompt = "$ cd x\\n$ ls"\n'
        f'{table}name = "Reach"\nprompt = "$ ls"\nhosts = ["a.test"]\n'
        f'{table}name = "Fine"\nprompt = "$ echo fine"\n'
    )
    with Cluster(tmp_path, config=config, env=running.own_ports()) as cluster:
        running.start_up(cluster).wait_for_log('Task "Tidy" waits until it is changed')
        tasks = {task.name: task for task in wait_for(cluster.scheduler.list)}
        troubles = {name: [each.kind for each in task.troubles] for name, task in tasks.items()}
        assert troubles == {"Tidy": ["refused"], "Reach": ["refused"], "Fine": []}
        assert cluster.finish(tasks["Fine"]).output == "fine"
