"""Each fault does its harm, lets it last, and undoes it. The sleeps here are the length of the harm."""

import random
import socket
import sqlite3
import time
from contextlib import closing, suppress

import psycopg

from tareas.errors import ConflictError
from tests.chaos.rig import LEASE_SECS, patiently
from tests.chaos.standstill import LONGEST_SECS
from tests.support.full_disk import filled
from tests.support.model_server import drop, error
from tests.support.servers import wait_for

_HELD_SECS = LONGEST_SECS + 15


class Fault:
    def __init__(self, rig, load, planned, seed):
        self._rig, self._load, self._seats, self._held = rig, load, planned.seats, planned.held
        self._seed, self._random = seed, random.Random(seed)

    def kill_worker(self):
        self._kill(self._busy_worker())

    def kill_beat(self):
        self._kill(self._rig.ready(self._seats[0]))

    def kill_web(self):
        self._kill(self._rig.ready(self._seats[0]))

    def drain_worker(self):
        self._terminate(self._busy_worker())

    def stop_beat(self):
        self._terminate(self._rig.ready(self._seats[0]))

    def freeze_worker(self):
        """Wakes it at the worst moment: while another worker is in the middle of one of its runs."""
        worker = self._busy_worker()
        worker.freeze()
        held = self._running(worker)
        with suppress(TimeoutError):
            wait_for(lambda: held & (self._running() - self._running(worker)), timeout=2 * LEASE_SECS)
        worker.thaw()

    def freeze_beat(self):
        beat = self._rig.ready(self._seats[0])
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

    def redis_out_of_memory(self):
        with self._rig.redis.client() as client:
            client.config_set("maxmemory-policy", "noeviction")
            client.config_set("maxmemory", 1)
            self._last()
            client.config_set("maxmemory", 0)

    def redis_read_only(self):
        # The port is bound, so that nobody else gets it, and never listened on.
        with self._rig.redis.client() as client, socket.socket() as dead:
            dead.bind(("127.0.0.1", 0))
            client.replicaof(*dead.getsockname())
            self._last()
            client.replicaof("NO", "ONE")

    def full_disk(self):
        if self._rig.database == "postgres":
            self._fill_under_postgres()
            return
        with closing(sqlite3.connect(self._rig.ctx.db.file, timeout=2, isolation_level=None)) as other:
            # Writes would otherwise go on for a while in the room that the log already has.
            other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with filled(self._rig.disk):
            self._last()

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
        children = [self._rig.ready(seat) for seat in self._seats if seat != "clock"]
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
        self._load.provider.fault = self._random.choice([error(429, retry_after=2), error(503), drop()])
        self._last()
        self._load.provider.fault = None

    def model_refuses(self):
        self._load.provider.fault = error(self._random.choice([401, 402, 404]), "Refused by the trial")
        time.sleep(1)
        self._load.provider.fault = None

    def model_rate_limited(self):
        provider = self._load.provider
        with provider.serving(at_once=self._random.randint(2, 4)):
            before = len(provider.turned_away)
            self._load.submit_crowd(self._seed)
            with suppress(TimeoutError):
                wait_for(lambda: len(provider.turned_away) > before, timeout=2 * LEASE_SECS)
            self._last()

    def run_kills_workers(self):
        task = self._load.submit_killer(self._seed)
        self._rig.wait_until(f"SELECT count(finished_at) FROM runs WHERE task_id = '{task.id}'", timeout=300)

    def kill_during_apply(self):
        applies = self._load.applies
        task = self._load.submit_apply(self._seed, self._random.choice(["on_success", "review"]))
        pid = applies.worker_once_applying(task)
        for worker in [child for child in self._rig.seated.values() if child.pid == pid]:
            self._kill(worker)
            applies.cut_short += applies.is_in_part(task)

    def _fill_under_postgres(self):
        """It refuses what makes a file grow. At its next checkpoint it panics, and stays down."""
        postgres = self._rig.postgres
        with filled(self._rig.disk):
            self._last()
            if self._random.random() < 0.5:
                with suppress(psycopg.Error):
                    self._checkpoint()
        try:
            self._checkpoint()
        except psycopg.Error:
            postgres.stop(crash=True)
            postgres.start()

    def _checkpoint(self):
        with psycopg.connect(self._rig.cluster.env["TAREAS_DATABASE_URL"], autocommit=True) as connection:
            connection.execute("CHECKPOINT")

    def _last(self):
        """Sometimes shorter than a lease, and sometimes longer."""
        time.sleep(_HELD_SECS if self._held else self._random.uniform(1, LEASE_SECS + 2))

    def _running(self, worker=None):
        rows = self._rig.rows("SELECT id, worker FROM runs WHERE lease_until IS NOT NULL")
        return {run_id for run_id, name in rows if worker is None or name.endswith(f":{worker.pid}")}

    def _busy_worker(self):
        worker = self._rig.ready(self._seats[0])
        with suppress(TimeoutError):
            wait_for(lambda: len(self._running(worker)) > 1, timeout=3)
        return worker

    def _kill(self, child):
        self._rig.killed.add(child.pid)
        child.kill()

    def _terminate(self, child):
        self._rig.terminated.add(child.pid)
        child.terminate()
