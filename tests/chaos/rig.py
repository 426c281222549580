"""The installation under trial: two beats, three workers, their servers, and the database's clock."""

import os
import threading
import time
from contextlib import ExitStack

from tareas.errors import UnavailableError
from tests.faults.clock import Clock
from tests.faults.scenes import MODEL, read
from tests.support.cluster import Cluster
from tests.support.model_server import ModelServer
from tests.support.servers import PostgresServer, RedisServer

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
SEATS = {"beat": ("beat 1", "beat 2"), "worker": ("worker 1", "worker 2", "worker 3")}


class Rig(ExitStack):
    def __init__(self, folder, database):
        super().__init__()
        self.folder, self.database = folder, database
        self.seated = {}
        # The process ids that the trial has hurt. No other process may end, or hand a run on.
        self.killed, self.terminated = set(), set()
        self.errors = []
        self._closing = threading.Event()

    def start(self):
        self.clock = self.enter_context(Clock())
        self.model = self.enter_context(ModelServer())
        self.redis = self.enter_context(RedisServer(self.folder / "redis"))
        # On SQLite, the database's clock is that of each process.
        url, self._clock_env = None, self.clock.env
        if self.database == "postgres":
            self.postgres = self.enter_context(PostgresServer(env=os.environ | self.clock.env))
            url, self._clock_env = self.postgres.new_database(), {}
        env = self.model.env | {"TAREAS_MODEL": MODEL}
        self.cluster = self.enter_context(Cluster(self.folder, url, self.redis.url, config=CONFIG, env=env))
        self.ctx = self.cluster.ctx
        self._supervise()
        for child in self.seated.values():
            child.wait_for_log("is ready")
        self.keep_doing(self._supervise)

    def keep_doing(self, chore):
        def loop():
            while not self._closing.wait(0.2):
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

    def _supervise(self):
        """Replace whatever has ended, as a service manager would."""
        for role, start in (("beat", self.cluster.start_beat), ("worker", self.cluster.start_worker)):
            for seat in SEATS[role]:
                if seat not in self.seated or not self.seated[seat].alive:
                    self.seated[seat] = start(env=self._clock_env, wait=False)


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
