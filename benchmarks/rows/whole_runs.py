"""Runs of two model calls and one command, as fast as one worker can, and what each costs in CPU."""

import json
import time
from functools import partial

from celery import Celery

from benchmarks import seeding, usage
from benchmarks.rig import DATABASES
from tareas.config.settings import WorkerTable
from tareas.store.schema import runs
from tests.support.servers import RedisServer, wait_for
from tests.support.site import now

RUNS_PER_TRIAL = 400
SLOTS = WorkerTable().concurrency


def measure(rig, report):
    """Whole runs a second with an instant model, against the same agent in a bare Celery task."""
    count = rig.size(RUNS_PER_TRIAL, least=SLOTS)
    report.note(f"A trial is {count} runs at once, on a warm worker with {SLOTS} threads.")
    with rig.model(delay=0) as model:
        bare = _bare(rig, report, model, count)
        for database in rig.databases:
            rate = _tareas(rig, report, model, count, database)
            report.target(f"{DATABASES[database]} against bare", 100 * rate / bare, "%", at_least=60)
    report.note("A worker's CPU includes its commands' shells and, on SQLite, the database.")


def _trials(rig, report, name, count, work, pids):
    """`work` does so many runs and returns the seconds that they took."""
    work(min(count, 2 * SLOTS))
    rates, costs = [], {part: [] for part in pids}
    for _ in range(rig.repeat):
        before = {part: usage.family_cpu_seconds(pid) for part, pid in pids.items()}
        rates.append(count / work(count))
        for part, pid in pids.items():
            costs[part].append(1000 * (usage.family_cpu_seconds(pid) - before[part]) / count)
    rate = report.figure(name, rates, "runs/s")
    for part, trials in costs.items():
        report.figure(f"{name}, CPU of {part}", trials, "ms/run")
    return rate


def _tareas(rig, report, model, count, database):
    with rig.cluster(database, env=model.settings) as cluster:
        seeding.store_tasks(cluster, count)
        cluster.start()
        pids = {"the worker": cluster.worker.pid, "beat": cluster.beat.pid}
        if database == "postgres":
            pids["PostgreSQL"] = usage.server_pid(rig.postgres)
        pids |= {"Redis": usage.server_pid(cluster.redis), "the model server": model.pid}
        name = f"Tareas on {DATABASES[database]}"
        rate = _trials(rig, report, name, count, partial(_fire, cluster), pids)
        seeding.confirm_runs(cluster, count * rig.repeat)
        return rate


def _fire(cluster, count):
    total, due = seeding.count_rows(cluster, "runs") + count, now()
    some = f"SELECT seq FROM scheduled_tasks LIMIT {count}"
    cluster.sql(f"UPDATE scheduled_tasks SET next_run_at = :due WHERE seq IN ({some})", due=due)
    # Asked seldom, since each question counts towards the database's CPU.
    while seeding.count_rows(cluster, "runs WHERE finished_at IS NOT NULL") < total:
        assert (now() - due).total_seconds() < 300, "The runs did not end"
        time.sleep(0.25)
    with cluster.ctx.db.read() as tx:
        newest = runs.select().where(runs.c.finished_at.is_not(None)).order_by(runs.c.finished_at.desc())
        return (tx.execute(newest.limit(1)).one().finished_at - due).total_seconds()


def _bare(rig, report, model, count):
    results = rig.new_folder() / "results"
    results.touch()
    command = f"-m celery -A benchmarks.bare_agent worker --pool threads --concurrency {SLOTS}"
    quiet = {"PYDANTIC_AI_NO_VERSION_CHECK": "1", "PYDANTIC_AI_NO_BANNER": "1"}
    with RedisServer(results.parent) as redis, Celery(broker=redis.url) as sender:
        env = model.settings | quiet | {"BROKER_URL": redis.url, "RESULTS": str(results)}
        with rig.process(*command.split(), "--without-mingle", "--without-gossip", env=env) as worker:
            pids = {"the worker": worker.pid, "Redis": usage.server_pid(redis), "the model server": model.pid}
            return _trials(rig, report, "Bare Celery", count, partial(_send, sender, results), pids)


def _send(sender, results, count):
    results.write_text("")
    began = time.time()
    for _ in range(count):
        sender.send_task("run", [seeding.PROMPT], ignore_result=True)
    wait_for(lambda: results.read_text().count("\n") == count, timeout=120, what="the bare runs")
    ends, outputs = zip(*map(json.loads, results.read_text().splitlines()), strict=True)
    assert all(output.endswith(seeding.PROOF) for output in outputs), outputs[0]
    return max(ends) - began
