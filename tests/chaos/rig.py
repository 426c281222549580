"""The installation under trial: beats, workers, web processes, their servers, and the database's clock."""

import os
import threading
import time
from contextlib import ExitStack

import httpx

from tareas.errors import UnavailableError
from tests.chaos.plan import SEATS
from tests.faults.clock import Clock
from tests.faults.scenes import MODEL, read
from tests.support.cluster import Cluster
from tests.support.model_server import ModelServer
from tests.support.servers import PostgresServer, RedisServer, free_port, wait_for

LEASE_SECS = 5
CONFIG = f"""
[scheduler]
tick_interval_secs = 1

[worker]
concurrency = 12
lease_secs = {LEASE_SECS}
grace_secs = 1

[log]
format = "json"
"""


class CheapClock(Clock):
    """Processes read its file once in each second of true time, not whenever they ask for the time."""

    def __init__(self):
        self.env = {}
        super().__init__()
        del self.env["FAKETIME_NO_CACHE"]
        self.env["FAKETIME_CACHE_DURATION"] = "0"

    def step(self, seconds):
        """Late in a second, so that it reaches every process at the start of the next."""
        if seconds:
            time.sleep((0.9 - time.time()) % 1)
        super().step(seconds)
        if seconds:
            time.sleep(-time.time() % 1)


class Rig(ExitStack):
    def __init__(self, folder, disk, database):
        """Only the database lies on `disk`."""
        super().__init__()
        self.folder, self.disk, self.database = folder, disk, database
        self.began = time.monotonic()
        self.seated, self.web_urls, self._ready = {}, {}, set()
        # The process ids that the trial has hurt. No other process may end, or hand a run on.
        self.killed, self.terminated = set(), set()
        self.errors = []
        self._closing = threading.Event()

    def start(self):
        self.clock = self.enter_context(CheapClock())
        self.http = self.enter_context(httpx.Client(timeout=10, trust_env=False))
        self.model = self.enter_context(ModelServer())
        self.redis = self.enter_context(RedisServer(self.folder / "redis"))
        # On SQLite, the database's clock is that of each process.
        url, self._clock_env = f"sqlite:///{self.disk}/tareas.db", self.clock.env
        if self.database == "postgres":
            # It may run as another user.
            self.disk.chmod(0o777)
            server = PostgresServer(durable=True, env=os.environ | self.clock.env, disk=self.disk)
            self.postgres = self.enter_context(server)
            url, self._clock_env = self.postgres.new_database(), {}
        env = self.model.env | {"TAREAS_MODEL": MODEL}
        self.cluster = self.enter_context(Cluster(self.folder, url, self.redis.url, config=CONFIG, env=env))
        self.ctx = self.cluster.ctx
        self._supervise()
        for child in self.seated.values():
            child.wait_for_log("is ready")
        self.keep_doing(self._supervise)

    def ready(self, seat):
        def ready():
            child = self.seated[seat]
            if child not in self._ready and "is ready" in child.log:
                self._ready.add(child)
            return child in self._ready and child.alive and child

        return wait_for(ready, timeout=120, what=f"{seat} to be ready")

    def keep_doing(self, chore, every=0.2):
        def loop():
            while not self._closing.wait(every):
                self.guarded(chore)

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(self._closing.set)

    def guarded(self, action, *arguments):
        try:
            action(*arguments)
        except Exception as error:
            self.errors.append(f"{action.__name__}: {error!r}")

    def rows(self, query):
        return patiently(read, self.cluster, query)

    def wait_until(self, query, timeout):
        """Until it gives a true value. It asks less often than `wait_for` would."""
        deadline = time.monotonic() + timeout
        while not self.rows(query)[0][0]:
            if time.monotonic() > deadline:
                raise TimeoutError(f"Waited {timeout} s for {query}")
            time.sleep(0.25)

    def _supervise(self):
        """Replace whatever has ended, as a service manager would."""
        for role, seats in SEATS.items():
            for seat in seats:
                if seat not in self.seated or not self.seated[seat].alive:
                    self.seated[seat] = self._start(role, seat)

    def _start(self, role, seat):
        if role == "beat":
            return self.cluster.start_beat(env=self._clock_env, wait=False)
        if role == "worker":
            return self.cluster.start_worker(env=self._clock_env, wait=False)
        port = free_port()
        self.web_urls[seat] = f"http://127.0.0.1:{port}"
        return self.cluster.spawn("tareas", "web", env=self._clock_env | {"TAREAS_WEB_PORT": str(port)})


def patiently(action, *arguments, **options):
    """Do it again until the database is back."""
    deadline = time.monotonic() + 120
    while True:
        try:
            return action(*arguments, **options)
        except UnavailableError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
