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
