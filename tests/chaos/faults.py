"""Each fault does its harm, lets it last, and undoes it. The sleeps here are the length of the harm."""

import random
import sqlite3
import time
from contextlib import closing, suppress

from tareas.errors import ConflictError
from tests.chaos.rig import LEASE_SECS, SEATS, patiently
from tests.support.model_server import drop, error
from tests.support.servers import wait_for

# Name, what it needs to itself, and how many of it are in a deck.
_DECK = [
    ("kill_worker", "worker", 3),
    ("freeze_worker", "worker", 3),
    ("drain_worker", "worker", 2),
    ("kill_beat", "beat", 2),
    ("freeze_beat", "beat", 1),
    ("stop_beat", "beat", 1),
    ("flush_redis", "redis", 2),
    ("restart_redis", "redis", 1),
    ("freeze_redis", "redis", 1),
    ("database_down", "database", 2),
    ("damage_row", "row", 1),
    ("clock_forwards", "clock", 1),
    ("clock_backwards", "clock", 1),
    ("host_asleep", "all", 1),
    ("cancel_runs", "cancel", 1),
    ("model_down", "model", 2),
    ("model_refuses", "model", 1),
    ("run_kills_workers", "workers", 1),
]
# A process that is frozen inside a transaction would hold SQLite's one write lock.
_FREEZES = ("freeze_worker", "freeze_beat", "host_asleep")


def plan(database, seed, count):
    """Shuffled decks of (name, seats), so that a long trial meets every kind."""
    shuffler, planned = random.Random(f"faults {seed}"), []
    deck = [(name, target) for name, target, copies in _DECK for _ in range(copies)]
    deck = [card for card in deck if database == "postgres" or card[0] not in _FREEZES]
    groups = {"workers": SEATS["worker"], "all": (*SEATS["worker"], *SEATS["beat"], "clock")}
    while len(planned) < count:
        for name, target in shuffler.sample(deck, len(deck)):
            planned.append((name, groups.get(target) or (shuffler.choice(SEATS.get(target, [target])),)))
    return planned[:count]


class Fault:
    def __init__(self, rig, load, seats, seed):
        self._rig, self._load, self._seats = rig, load, seats
        self._seed, self._random = seed, random.Random(seed)

    def kill_worker(self):
        self._kill(self._busy_worker())

    def kill_beat(self):
        self._kill(self._ready(self._seats[0]))

    def drain_worker(self):
        self._terminate(self._busy_worker())

    def stop_beat(self):
        self._terminate(self._ready(self._seats[0]))

    def freeze_worker(self):
        """Wakes it at the worst moment: while another worker is in the middle of one of its runs."""
        worker = self._busy_worker()
        worker.freeze()
        held = self._running(worker)
        with suppress(TimeoutError):
            wait_for(lambda: held & (self._running() - self._running(worker)), timeout=2 * LEASE_SECS)
        worker.thaw()

    def freeze_beat(self):
        beat = self._ready(self._seats[0])
        beat.freeze()
        self._last()
        beat.thaw()

    def flush_redis(self):
        self._rig.redis.flush()

    def restart_redis(self):
        self._rig.redis.stop()
        self._last()
        self._rig.redis.start()

    def freeze_redis(self):
        self._rig.redis.freeze()
        self._last()
        self._rig.redis.thaw()

    def database_down(self):
        if self._rig.database == "postgres":
            self._rig.postgres.stop(crash=True)
            self._last()
            self._rig.postgres.start()
            return
        with closing(sqlite3.connect(self._rig.ctx.db.file, timeout=120, isolation_level=None)) as other:
            other.execute("BEGIN EXCLUSIVE")
            self._last()

    def damage_row(self):
        cluster = self._rig.cluster
        task = patiently(cluster.create, name=self._seed, schedule="0 0 29 2 *", model="script")
        damage = "UPDATE scheduled_tasks SET rule = 'nonsense', next_run_at = created_at WHERE id = :task"
        patiently(cluster.sql, damage, task=task.id)

    def clock_forwards(self):
        self._rig.clock.step(self._random.randint(10, 60))

    def clock_backwards(self):
        """Never to before the true time, which on SQLite is what the trial itself writes by."""
        step = self._random.randint(2, 6)
        if self._rig.clock.offset < step:
            self._rig.clock.step(step)
            self._last()
        self._rig.clock.step(-step)

    def host_asleep(self):
        children = [self._ready(seat) for seat in self._seats if seat != "clock"]
        for child in children:
            child.freeze()
        self._last()
        self._rig.clock.step(self._random.randint(30, 120))
        for child in children:
            child.thaw()

    def cancel_runs(self):
        for run_id in sorted(wait_for(self._running, what="a run to cancel"))[:5]:
            self._load.cancelled.add(run_id)
            with suppress(ConflictError):
                patiently(self._rig.cluster.scheduler.cancel, run_id)

    def model_down(self):
        self._load.model_fault = self._random.choice([error(429, retry_after=2), error(503), drop()])
        self._last()
        self._load.model_fault = None

    def model_refuses(self):
        self._load.model_fault = error(self._random.choice([401, 402, 404]), "Refused by the trial")
        time.sleep(1)
        self._load.model_fault = None

    def run_kills_workers(self):
        task = self._load.submit_killer(self._seed)
        ended = f"SELECT 1 FROM runs WHERE task_id = '{task.id}' AND finished_at IS NOT NULL"
        wait_for(lambda: self._rig.rows(ended), timeout=300, what="the run that kills workers to end")

    def _last(self):
        """Sometimes shorter than a lease, and sometimes longer."""
        time.sleep(self._random.uniform(1, LEASE_SECS + 2))

    def _ready(self, seat):
        def ready():
            child = self._rig.seated[seat]
            return child.alive and "is ready" in child.log and child

        return wait_for(ready, timeout=120, what=f"{seat} to be ready")

    def _running(self, worker=None):
        rows = self._rig.rows("SELECT id, worker FROM runs WHERE lease_until IS NOT NULL")
        return {run_id for run_id, name in rows if worker is None or name.endswith(f":{worker.pid}")}

    def _busy_worker(self):
        worker = self._ready(self._seats[0])
        with suppress(TimeoutError):
            wait_for(lambda: len(self._running(worker)) > 1, timeout=3)
        return worker

    def _kill(self, child):
        self._rig.killed.add(child.pid)
        child.kill()

    def _terminate(self, child):
        self._rig.terminated.add(child.pid)
        child.terminate()
