import pytest

from tareas.broker.settings import Broker
from tareas.errors import ConfigError, UnavailableError
from tests.support.cluster import Cluster
from tests.support.redis_kinds import PASSWORD, SENTINEL_PASSWORD, under_sentinel
from tests.support.servers import free_port, wait_for
from tests.up import running


def test_every_process_follows_a_failover(tmp_path):
    with under_sentinel(tmp_path) as (master, replica, sentinel):
        hosts = f"127.0.0.1:{free_port()},127.0.0.1:{sentinel.port}"
        url = f"redis+sentinel://:{PASSWORD}@{hosts}/main/3?sentinel_password={SENTINEL_PASSWORD}"
        with pytest.raises(UnavailableError, match=r"does not answer.*knows only main"):
            Broker(url.replace("main", "mian")).ping()
        with pytest.raises(UnavailableError, match="sentinel_password"):
            Broker(url.partition("?")[0]).ping()
        with pytest.raises(ConfigError, match="is a Sentinel"):
            Broker(f"{sentinel.url}?password={SENTINEL_PASSWORD}").check_at_start(may_be_away=True)

        with Cluster(tmp_path, None, url, env=running.own_ports()) as cluster:
            up = running.start_up(cluster)
            port, token = cluster.env["TAREAS_FLOWER_PORT"], (cluster.home / "token").read_text().strip()
            task = cluster.create(f"$ echo ran >> {tmp_path}/marker", model="script", trusted=True)
            assert cluster.finish(task).status == "succeeded"

            master.kill()
            assert cluster.finish(task).status == "succeeded"
            assert (tmp_path / "marker").read_text() == "ran\nran\n"
            assert replica.client.info()["role"] == "master"
            assert cluster.status().broker.ok

            def flower_saw_a_new_run():
                run = cluster.finish(task)
                return run.id in str(running.flower_tasks(port, token))

            wait_for(flower_saw_a_new_run, what="Flower to follow")
            workers = running.get(port, "/api/workers?refresh=1", auth=("tareas", token))
            assert workers.json() and "made-up" not in workers.text + up.log
            assert "Traceback" not in up.log
