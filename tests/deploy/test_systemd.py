"""The unit is read by systemd's own checker, and its command is run as systemd would run it."""

import configparser
import json
import shlex
import subprocess
from pathlib import Path

from tests.support.cluster import Cluster
from tests.support.servers import need, wait_for
from tests.support.site import BIN
from tests.up import running

UNIT = Path(__file__).parents[2] / "deploy/tareas.service"


def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    analyze = need("systemd-analyze", "apt install systemd")
    (tmp_path / UNIT.name).write_text(UNIT.read_text().replace("/opt/tareas/.venv/bin", str(BIN)))
    done = subprocess.run([analyze, "verify", tmp_path / UNIT.name], capture_output=True, text=True)
    # Unknown keys and bad values are only warned about, by file name.
    assert (done.returncode, UNIT.name in done.stderr) == (0, False), done.stderr


def test_the_units_command_logs_no_token_and_lets_a_command_finish_on_sigterm(tmp_path):
    unit = configparser.ConfigParser()
    unit.read(UNIT)
    program, *arguments = shlex.split(unit["Service"]["ExecStart"])
    env = running.own_ports() | {"JOURNAL_STREAM": "8:1", "TAREAS_LOG_FORMAT": "json"}
    with Cluster(tmp_path, env=env) as cluster:
        assert unit.getint("Service", "TimeoutStopSec") >= cluster.ctx.settings.worker.grace_secs + 20
        up = cluster.spawn(Path(program).name, *arguments).wait_for_log("Tareas is up")
        prompt = f"$ cd {tmp_path}; touch started; until [ -e go ]; do sleep 0.1; done; touch finished"
        run = cluster.run_now(cluster.create(prompt, model="script", trusted=True))
        wait_for((tmp_path / "started").exists)
        processes = running.descendants(up.pid)

        up.process.terminate()
        up.wait_for_log("Waiting up to")
        (tmp_path / "go").touch()
        assert up.process.wait(60) == 0

        assert running.survivors(processes) == []
        assert [step.status for step in cluster.transcript(run).steps if step.kind == "command"] == ["done"]
        assert (cluster.home / "token").read_text().strip() not in up.log
        assert {"up", "beat", "worker"} <= {json.loads(line)["process"] for line in up.log.splitlines()}
