"""How late a run starts, when its task was added by another process to a full database."""

import json
import time
from contextlib import suppress

from benchmarks import seeding
from benchmarks.arrivals import NOTICES, PER_SECOND, arrivals
from benchmarks.peers.launching import PEERS, Peer
from benchmarks.report import percentile
from benchmarks.rig import DATABASES
from tareas.store.schema import runs
from tests.support.servers import wait_for

# They take a whole polling interval of the peers to add, so no peer is lucky in its phase.
TASKS_PER_TRIAL = 100
_PEER_PATIENCE_SECS = 6


def measure(rig, report):
    """Due time to run started, with 100,000 tasks stored."""
    stored, each = rig.size(100_000), rig.size(TASKS_PER_TRIAL, least=10)
    report.note(
        f"A trial is {each} tasks of one stream, added {PER_SECOND} a second, "
        f"in turn {NOTICES[0]} s and {NOTICES[1]} s before they are due."
    )
    for database in rig.databases:
        name = f"Tareas on {DATABASES[database]}"
        p99 = _summarise(report, name, _tareas(rig, database, stored, each * rig.repeat), each)
        report.target(f"{name}, p99", p99, "ms", at_most=250)
    if not rig.peers:
        return
    report.note(
        "Peers look for changes every 5 s. By default RedBeat would wait 300 s, APScheduler for ever."
    )
    for name in PEERS:
        # It reads every task again after each change.
        kept = rig.size(1000) if name == "sqlalchemy-celery-beat" else stored
        if not (result := report.try_peer(name, _peer, rig, name, kept, each * rig.repeat)):
            continue
        lateness, unstarted = result
        _summarise(report, name, lateness, each)
        if kept != stored:
            report.note(f"{name} had only {kept:,} tasks stored.")
        if unstarted:
            report.note(f"{name} had not started {unstarted} runs when stopped: its true figures are higher.")


def _summarise(report, name, lateness, each):
    if min(lateness) < 0:
        assert name in PEERS, f"{name} started a run before it was due"
        report.note(f"{name} started runs up to {-1000 * min(lateness):,.0f} ms before they were due.")
    trials = [[1000 * late for late in lateness[at : at + each]] for at in range(0, len(lateness), each)]
    report.figure(f"{name}, p50", [percentile(trial, 50) for trial in trials], "ms")
    ahead = [percentile(trial[1::2], 99) for trial in trials]
    report.figure(f"{name}, p99 of those added {NOTICES[1]} s ahead", ahead, "ms")
    return report.figure(f"{name}, p99", [percentile(trial, 99) for trial in trials], "ms")


def _tareas(rig, database, stored, count):
    with rig.cluster(database, env={"TAREAS_MODEL": "script"}) as cluster:
        seeding.store_tasks(cluster, stored)
        cluster.start()
        added = [
            cluster.create("A reminder.", name=f"added {number}", schedule=seeding.instant(due).isoformat())
            for number, due in arrivals(count)
        ]
        wait_for(lambda: seeding.count_rows(cluster, "runs WHERE finished_at IS NOT NULL") >= count)
        assert seeding.count_rows(cluster, "runs WHERE status = 'succeeded'") == count, "Not all succeeded"
        with cluster.ctx.db.read() as tx:
            started = {run.task_id: run.started_at for run in tx.execute(runs.select())}
        return [(started[task.id] - task.next_run_at).total_seconds() for task in added]


def _peer(rig, name, stored, count):
    with Peer(rig, name) as peer:
        peer.start_beat(stored)
        peer.start_worker()
        dues = peer.add_arrivals(count)
        with suppress(TimeoutError):
            patience = max(dues) + _PEER_PATIENCE_SECS - time.time()
            wait_for(lambda: peer.redis.llen("started") >= count, timeout=patience)
        stopped = time.time()
        # Reversed, so that the first start counts if a peer sends a task twice.
        started = dict(map(json.loads, reversed(peer.redis.lrange("started", 0, -1))))
        assert started, f"{name} started nothing"
        lateness = [started.get(f"added {number}", stopped) - due for number, due in enumerate(dues)]
        return lateness, count - len(started)
