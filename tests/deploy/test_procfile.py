import subprocess
from pathlib import Path

import pytest

from tests.support.cluster import Child, Cluster
from tests.support.servers import RedisServer, wait_for
from tests.support.site import BIN, clean_environment
from tests.up import running

ROOT = Path(__file__).parents[2]
HONCHO = [BIN / "honcho", "--env", "/dev/null", "start"]
TOKEN = "made-up-token-for-the-procfile"


def test_the_procfile_runs_a_task_on_a_platforms_variables(tmp_path, postgres):
    database_url = postgres.new_database()
    with RedisServer(tmp_path / "redis", tls=True) as redis, Cluster(tmp_path, database_url) as cluster:
        ports = running.own_ports()
        env = clean_environment() | {
            "TAREAS_HOME": str(tmp_path / "platform-home"),
            "DATABASE_URL": database_url.replace("postgresql://", "postgres://"),
            "REDIS_URL": f"{redis.url}?ssl_ca_certs={redis.ca_file}",
            "TAREAS_TOKEN": TOKEN,
            # Honcho adds 100 for each line of the Procfile, and web is on the third.
            "PORT": str(int(ports["TAREAS_WEB_PORT"]) - 200),
            "TAREAS_FLOWER_PORT": ports["TAREAS_FLOWER_PORT"],
        }
        honcho = Child(HONCHO, env, tmp_path / "honcho.log", ROOT)
        try:
            for role in ("Beat", "Worker", "Web"):
                honcho.wait_for_log(f"{role} is ready")
            flower = ports["TAREAS_FLOWER_PORT"]
            wait_for(lambda: running.status_of(flower, "/tasks") == 401, what="Flower")

            task = cluster.create("$ echo shared", schedule="in 1s", model="script", trusted=True)
            run = cluster.wait_until_finished(cluster.wait_for_run(task))
            assert run.status == "succeeded"
            bearer = {"Authorization": f"Bearer {TOKEN}"}
            assert run.id in running.get(ports["TAREAS_WEB_PORT"], "/api/runs", headers=bearer).text
            wait_for(lambda: running.flower_tasks(flower, TOKEN), what="the run in Flower")
            processes = running.descendants(honcho.pid)
        finally:
            honcho.end()
        running.wait_until_gone(processes)
    assert not list((tmp_path / "platform-home").glob("*.db"))


@pytest.mark.parametrize("missing", ["DATABASE_URL", "REDIS_URL", "TAREAS_TOKEN"])
def test_the_procfile_refuses_to_start_without_shared_settings(tmp_path, missing):
    shared = {
        "DATABASE_URL": f"sqlite:///{tmp_path}/unused.db",
        "REDIS_URL": f"unix://{tmp_path}/unused.sock",
        "TAREAS_TOKEN": TOKEN,
    }
    env = clean_environment() | shared | {"TAREAS_HOME": str(tmp_path), missing: ""}
    done = subprocess.run([*HONCHO, "beat"], env=env, cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert f"Set {missing}, or run `tareas up`" in done.stdout
