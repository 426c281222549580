"""What a beat with nothing to do costs, with many stored tasks and with few."""

import time
from contextlib import ExitStack

from benchmarks import seeding, usage
from benchmarks.rig import DATABASES

# The default of 30 s would leave the full look at the table, the part that could grow, out of the window.
TICK_SECS = 2
WINDOW_SECS = 2 * TICK_SECS
_MEASURES = (("start-up", "ms"), ("idle CPU", "ms/s"), ("memory", "MB"))


def measure(rig, report):
    """An idle beat with 1,000,000 stored tasks, against 1,000."""
    sizes = rig.size(1000), rig.size(1_000_000)
    config = f"[scheduler]\ntick_interval_secs = {TICK_SECS}\n"
    for database in rig.databases:
        with ExitStack() as stack:
            clusters = [stack.enter_context(rig.cluster(database, config=config)) for _ in sizes]
            for cluster, size in zip(clusters, sizes, strict=True):
                seeding.store_tasks(cluster, size)
            trials = [[_trial(cluster) for cluster in clusters] for _ in range(rig.repeat)]
            for cluster, size in zip(clusters, sizes, strict=True):
                assert seeding.count_rows(cluster, "scheduled_tasks WHERE next_run_at IS NOT NULL") == size
                assert not seeding.count_rows(cluster, "runs"), "Beat was not idle"
        for index, (what, unit) in enumerate(_MEASURES):
            label = f"{DATABASES[database]}, {what}"
            few, many = (
                report.figure(f"{label}, {size:,} tasks", [trial[side][index] for trial in trials], unit)
                for side, size in enumerate(sizes)
            )
            report.target(f"{label}, many against few", many / few, "x", at_most=1.2)
    report.note(f"Beat takes its full look every {TICK_SECS} s here. CPU includes its PostgreSQL backends.")


def _trial(cluster):
    began = time.perf_counter()
    beat = cluster.start_beat(wait=False)
    while "Beat is ready" not in beat.log:
        assert beat.alive, "Beat ended as it started"
        time.sleep(0.005)
    start_up = time.perf_counter() - began
    pids = [beat.pid]
    # Half a tick, so that the window's ends fall between looks.
    time.sleep(TICK_SECS / 2)
    if cluster.database_url:
        with cluster.ctx.db.read() as tx:
            pids += tx.connection.exec_driver_sql(
                "SELECT pid FROM pg_stat_activity WHERE datname = current_database() "
                "AND starts_with(application_name, 'tareas') AND pid <> pg_backend_pid()"
            ).scalars()
    before, opened = sum(map(usage.cpu_seconds, pids)), seeding.instant(time.time())
    time.sleep(WINDOW_SECS)
    cpu, memory = sum(map(usage.cpu_seconds, pids)) - before, usage.resident_mb(beat.pid)
    assert cluster.sql("SELECT 1 FROM processes WHERE seen_at > :at", at=opened), "Beat took no full look"
    beat.kill()
    return 1000 * start_up, 1000 * cpu / WINDOW_SECS, memory
