"""`tareas up` where little is to be had: no Redis, few open files, few connections or little memory."""

import resource
import shutil
from concurrent.futures import ThreadPoolExecutor

import psutil

from tareas.broker.settings import Broker
from tests.support.cluster import Child, Cluster
from tests.support.servers import wait_for
from tests.support.site import BIN
from tests.up import running


def test_with_no_redis_no_flower_and_few_files_an_old_home_runs_its_tasks(tmp_path):
    (tmp_path / "path").mkdir()
    (tmp_path / "path/bash").symlink_to(shutil.which("bash"))
    env = running.own_ports() | {"PATH": str(tmp_path / "path")}
    with Cluster(tmp_path, env=env) as cluster:
        # What a version whose broker was a folder left when it was killed.
        (cluster.home / "broker/messages").mkdir(parents=True)
        (cluster.home / "broker/messages/1_a.tareas.msg").write_text('{"bo')
        (cluster.home / "broker.url").write_text(f"filesystem://{cluster.home}/broker\n")
        run = cluster.run_now(cluster.create("$ echo limit $(ulimit -Sn)", model="script", trusted=True))

        command = ["/bin/sh", "-c", 'ulimit -Sn 256; exec "$0" up --no-flower', BIN / "tareas"]
        cluster.children.append(up := Child(command, cluster.env, tmp_path / "up.log", tmp_path))
        up.wait_for_log("Next runs")
        assert "limit 256" in cluster.wait_until_finished(run).output
        worker = psutil.Process(running.child_named(up.pid, "worker").pid)
        assert worker.rlimit(resource.RLIMIT_NOFILE)[0] >= 1024
        assert cluster.status().broker.ok
        assert (cluster.home / "broker/messages/1_a.tareas.msg").exists()
        assert "Flower" not in up.log and running.status_of(env["TAREAS_FLOWER_PORT"], "/") is None
        assert up.terminate() == 0
        assert [noise for noise in ("Traceback", "worker warning") if noise in up.log] == []


def test_everything_fits_in_twenty_connections_while_flower_is_busy(tmp_path, redis):
    client = redis.client()
    client.config_set("maxclients", 20)
    with Cluster(tmp_path, None, redis.url, env=running.own_ports()) as cluster:
        running.start_up(cluster)
        login = ("tareas", (cluster.home / "token").read_text().strip())

        def page(path):
            return running.get(cluster.env["TAREAS_FLOWER_PORT"], path, auth=login).raise_for_status()

        [worker] = wait_for(lambda: page("/api/workers?refresh=1").json(), what="Flower to know the worker")
        with ThreadPoolExecutor(12) as browsers:
            list(browsers.map(page, [f"/worker/{worker}", "/broker", "/api/queues/length"] * 8))
        assert {"name": "tareas", "messages": 0} in page("/api/queues/length").json()["active_queues"]
        assert cluster.finish(cluster.create("$ true", model="script", trusted=True)).status == "succeeded"
        assert cluster.status().broker.ok
        assert client.info()["rejected_connections"] == 0


def test_flower_holds_only_the_latest_runs(tmp_path, redis):
    with Cluster(tmp_path, None, redis.url, env=running.own_ports()) as cluster:
        cluster.spawn("tareas", "flower").wait_for_log("Flower is starting")
        port, token = cluster.env["TAREAS_FLOWER_PORT"], (cluster.home / "token").read_text().strip()
        with Broker(redis.url).celery_app("worker") as app, app.events.default_dispatcher() as events:

            def shown_after(*ids):
                for each in ids:
                    events.send("task-received", uuid=each, name="run")
                shown = [task["uuid"] for task in running.flower_tasks(port, token)]
                return ids[-1] in shown and shown

            wait_for(lambda: shown_after("first"), what="Flower to listen")
            shown_after(*map(str, range(2000)))
            shown = wait_for(lambda: shown_after("last"), what="Flower to catch up")
        assert len(shown) == 2000 and "first" not in shown
