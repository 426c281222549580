"""Runs of two model calls and one command, as fast as one worker can, and what each costs in CPU."""

import json
import time
from contextlib import ExitStack, contextmanager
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
    with ExitStack() as stack:
        model = stack.enter_context(rig.model(delay=0))
        bare = stack.enter_context(_bare(rig, model))
        ours = {db: stack.enter_context(_tareas(rig, model, count, db)) for db in rig.databases}
        sides = [bare, *ours.values()]
        for side in sides:
            side.work(min(count, 2 * SLOTS))
        # They take turns, since a shared host's speed drifts by more than the difference between them.
        for _ in range(rig.repeat):
            for side in sides:
                side.trial(count)
        for side in sides:
            side.tell(report)
    for database, side in ours.items():
        shares = [100 * rate / beside for rate, beside in zip(side.rates, bare.rates, strict=True)]
        share = report.figure(f"{DATABASES[database]}, share of bare in each turn", shares, "%")
        report.target(f"{DATABASES[database]} against bare", share, "%", at_least=60)
    report.note("A worker's CPU includes its commands' shells and, on SQLite, the database.")


class Side:
    """`work` does so many runs and returns the seconds that they took."""

    def __init__(self, name, work, pids):
        self.name, self.work, self.pids = name, work, pids
        self.rates, self.costs = [], {part: [] for part in pids}

    def trial(self, count):
        before = {part: usage.family_cpu_seconds(pid) for part, pid in self.pids.items()}
        self.rates.append(count / self.work(count))
        for part, pid in self.pids.items():
            self.costs[part].append(1000 * (usage.family_cpu_seconds(pid) - before[part]) / count)

    def tell(self, report):
        report.figure(self.name, self.rates, "runs/s")
        for part, trials in self.costs.items():
            report.figure(f"{self.name}, CPU of {part}", trials, "ms/run")


@contextmanager
def _tareas(rig, model, count, database):
    with rig.cluster(database, env=model.settings) as cluster:
        seeding.store_tasks(cluster, count)
        cluster.start()
        pids = {"the worker": cluster.worker.pid, "beat": cluster.beat.pid}
        if database == "postgres":
            pids["PostgreSQL"] = usage.server_pid(rig.postgres)
        pids |= {"Redis": usage.server_pid(cluster.redis), "the model server": model.pid}
        yield Side(f"Tareas on {DATABASES[database]}", partial(_fire, cluster), pids)
        seeding.confirm_runs(cluster, count * rig.repeat)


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


@contextmanager
def _bare(rig, model):
    results = rig.new_folder() / "results"
    results.touch()
    command = f"-m celery -A benchmarks.bare_agent worker --pool threads --concurrency {SLOTS}"
    quiet = {"PYDANTIC_AI_NO_VERSION_CHECK": "1", "PYDANTIC_AI_NO_BANNER": "1"}
    with RedisServer(results.parent) as redis, Celery(broker=redis.url) as sender:
        env = model.settings | quiet | {"BROKER_URL": redis.url, "RESULTS": str(results)}
        with rig.process(*command.split(), "--without-mingle", "--without-gossip", env=env) as worker:
            pids = {"the worker": worker.pid, "Redis": usage.server_pid(redis), "the model server": model.pid}
            yield Side("Bare Celery", partial(_send, sender, results), pids)


def _send(sender, results, count):
    results.write_text("")
    began = time.time()
    for _ in range(count):
        sender.send_task("run", [seeding.PROMPT], ignore_result=True)
    wait_for(lambda: results.read_text().count("\n") == count, timeout=120, what="the bare runs")
    ends, outputs = zip(*map(json.loads, results.read_text().splitlines()), strict=True)
    assert all(output.endswith(seeding.PROOF) for output in outputs), outputs[0]
    return max(ends) - began
