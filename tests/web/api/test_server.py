import socket

import httpx
import pytest

from tareas import TareasError
from tareas.config import load_settings
from tareas.web.server import serve
from tests.support.cluster import Cluster
from tests.support.servers import PostgresServer, free_port
from tests.support.site import Site
from tests.support.web import serving


def test_taken_port_is_named_with_the_way_out(sqlite_site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        with pytest.raises(TareasError, match=rf"port {port}: Address already in use\. Set TAREAS_WEB_PORT"):
            serve(load_settings(environ=sqlite_site.env | {"TAREAS_WEB_PORT": port}))


def test_process_serves_logs_no_token_and_ends_cleanly(tmp_path):
    port = free_port()
    with Cluster(tmp_path, env={"TAREAS_WEB_PORT": str(port)}) as cluster:
        process = cluster.spawn("tareas", "web").wait_for_log("Web is ready")
        token = (cluster.home / "token").read_text().strip()
        reply = httpx.get(f"http://127.0.0.1:{port}/api/tasks", headers={"Authorization": f"Bearer {token}"})
        assert reply.json() == {"items": [], "next_cursor": None}
        assert process.terminate() == 0
        assert token not in process.log
        assert "Traceback" not in process.log


def test_server_starts_without_its_database_and_outlives_it(tmp_path):
    with PostgresServer() as postgres, Site(tmp_path, postgres.new_database()) as site:
        postgres.stop()
        with serving(site) as web, web.client(web.token) as api:
            for _ in ("down from the start", "down after it has served"):
                health = api.get("/healthz")
                assert (health.status_code, health.json()["error"]) == (503, "The database cannot be used.")
                for reply in (api.get("/api/tasks"), api.get("/metrics")):
                    assert (reply.status_code, "database" in reply.json()["error"]) == (503, True)
                postgres.start()
                assert api.get("/api/tasks").json()["items"] == []
                postgres.stop()
