"""The real web server, in a thread of the test's process."""

import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass

import httpx

from tareas.config import load_settings
from tareas.config.home import agent_token, person_token
from tareas.store.runs import runs
from tareas.web.server import WebServer, connect, listen
from tests.support.parking import park
from tests.support.servers import wait_for


@dataclass(frozen=True)
class Served:
    url: str
    port: int
    token: str
    agent_token: str

    def client(self, token=None):
        """With no token, a stranger."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)


@contextmanager
def serving(site, *, port=0):
    """Serves a Site or Cluster with its present config and `env`."""
    with listen("127.0.0.1", port) as listener:
        port = listener.getsockname()[1]
        settings = load_settings(environ=site.env | {"TAREAS_WEB_PORT": str(port)})
        with closing(connect(settings)) as ctx:
            server = WebServer(ctx)
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            try:
                wait_for(lambda: server.started or not thread.is_alive(), what="the web server")
                assert server.started, "The web server ended as it started."
                yield Served(f"http://127.0.0.1:{port}", port, person_token(settings), agent_token(settings))
            finally:
                server.should_exit = True
                thread.join(30)


def ask_for_approval(site, task, command):
    """Leaves a new run waiting as a worker would, for tests that start none."""
    run_id = site.scheduler.run(task.id).id
    with site.ctx.db.write() as tx:
        _, run = runs.lock(tx, run_id)
        run = runs.move(tx, run, "running", started_at=tx.now, lease_until=tx.now)
        return park(site, tx, run, command, workdir=None)
