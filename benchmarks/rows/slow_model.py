"""Workers whose every slot mostly waits for a model.

Runs that start together move through the slots in waves, so a count over a fixed time would depend on
where its ends fell. The rate is taken instead from how long a slot takes from one start to its next.
The first wave warms up, and each later one is a trial.
"""

import time
from itertools import pairwise
from statistics import mean

import psutil

from benchmarks import seeding, usage
from benchmarks.rig import DATABASES
from benchmarks.rows.whole_runs import SLOTS
from tareas.store.schema import runs
from tests.support.site import now

REPLY_SECS = 5
RUN_SECS = 2 * REPLY_SECS


def concurrent(rig, report):
    """200 runs at once on one worker, with a model that answers in 5 s."""
    slots = rig.size(200, least=2)
    for database in rig.databases:
        rates, memory, _ = _waves(rig, database, 1, slots)
        name = DATABASES[database]
        rate = report.figure(f"{name}, {slots} slots", rates, "runs/s")
        report.figure(f"{name}, peak memory of the worker and its children", memory, "MB")
        report.target(f"{name}, highest memory", max(memory), "MB", at_most=400)
        report.target(f"{name} against the ideal rate", 100 * rate * RUN_SECS / slots, "%", at_least=80)


def scaling(rig, report):
    """1, 2 and 4 workers on PostgreSQL, with a model that answers in 5 s."""
    if "postgres" not in rig.databases:
        report.note("Left out: this row needs PostgreSQL.")
        return
    slots, rate = rig.size(SLOTS, least=2), {}
    for workers in (1, 2, 4):
        rates, _, busy = _waves(rig, "postgres", workers, slots)
        rate[workers] = report.figure(f"{workers} x {slots} slots", rates, "runs/s")
        report.figure(f"{workers} x {slots} slots, the machine's CPU in use", busy, "%")
    for workers in (2, 4):
        share = 100 * rate[workers] / (workers * rate[1])
        report.target(f"{workers} workers against linear", share, "%", at_least=90)


def _waves(rig, database, workers, slots_each):
    """Returns each trial's rate, peak memory of the first worker, and share of the CPU in use."""
    slots = workers * slots_each
    # The last wave is needed only for its starts.
    total = slots * (rig.repeat + 2)
    with rig.model(REPLY_SECS) as model, rig.cluster(database, env=model.settings) as cluster:
        seeding.store_tasks(cluster, total)
        children = [cluster.start_worker("--concurrency", slots_each, wait=False) for _ in range(workers)]
        cluster.start_beat()
        for child in children:
            child.wait_for_log("Worker is ready")
        cluster.sql("UPDATE scheduled_tasks SET next_run_at = :now", now=now())
        samples, deadline = [], time.time() + 5 * RUN_SECS * (rig.repeat + 2)
        while seeding.count_rows(cluster, "runs WHERE started_at IS NOT NULL") < total:
            assert time.time() < deadline, "The runs did not all start"
            time.sleep(0.5)
            samples.append((time.time(), usage.family_resident_mb(children[0].pid), psutil.cpu_percent()))
        seeding.confirm_runs(cluster, total - slots)
        with cluster.ctx.db.read() as tx:
            rows = tx.execute(runs.select()).all()
    assert len({row.worker for row in rows}) == workers, "A worker took no run"
    starts = sorted(row.started_at.timestamp() for row in rows)
    waves = [mean(starts[at : at + slots]) for at in range(slots, total, slots)]
    rates, memory, busy = [], [], []
    for began, ended in pairwise(waves):
        during = [sample for sample in samples if began <= sample[0] <= ended]
        rates.append(slots / (ended - began))
        memory.append(max(megabytes for _, megabytes, _ in during))
        busy.append(mean(percent for _, _, percent in during))
    return rates, memory, busy
