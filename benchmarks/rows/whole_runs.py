"""Runs of two model calls and one command, as fast as one worker can, and what each costs in CPU."""

import json
import time
from contextlib import ExitStack, contextmanager
from functools import partial

from celery import Celery

from benchmarks import seeding, usage
from benchmarks.peers import durable, installing
from benchmarks.rig import DATABASES, QUIET
from benchmarks.sides import SLOTS, PeerSide, Side, compare, take_turns
from tareas.store.schema import runs
from tests.support.servers import RedisServer, wait_for
from tests.support.site import now

RUNS_PER_TRIAL = 400
PEERS_RUNS_PER_TRIAL = 160


def measure(rig, report):
    """Whole runs a second with an instant model, against the same agent in bare Celery, DBOS and Temporal."""
    count = rig.size(RUNS_PER_TRIAL, least=SLOTS)
    report.note(f"A trial is {count} runs at once, on a warm worker with {SLOTS} slots.")
    with ExitStack() as stack:
        model = stack.enter_context(rig.model(delay=0))
        bare = stack.enter_context(_bare(rig, model, count))
        ours = {
            database: stack.enter_context(
                _tareas(rig, model, count, database, f"Tareas on {DATABASES[database]}")
            )
            for database in rig.databases
        }
        peers = _peers(rig, report, model, min(count, PEERS_RUNS_PER_TRIAL)) if rig.peers else {}
        for peer in peers:
            stack.enter_context(peer)
        take_turns(rig, report, [bare, *ours.values(), *peers])
    for database, side in ours.items():
        compare(report, side, bare, "%", at_least=75)
        for peer, databases in peers.items():
            if database in databases and peer.side:
                compare(report, side, peer.side, "x", at_least=1)
    report.note("A worker's CPU includes its commands' shells and, on SQLite, the database.")


def _peers(rig, report, model, count):
    """Each one, with the databases on which Tareas is compared with it."""
    report.note(f"DBOS and Temporal get {count} runs a trial.")
    peers = {
        PeerSide(f"DBOS on {DATABASES[db]}", partial(durable.dbos, rig, model, count, db), report): [db]
        for db in rig.databases
    }
    if program := installing.temporal_server(rig.callers_environment):
        peers[PeerSide("Temporal", partial(durable.temporal, rig, model, count, program), report)] = (
            rig.databases
        )
    else:
        report.note("Temporal is left out: its server is installed with micromamba, which is not on PATH.")
    return peers


@contextmanager
def _tareas(rig, model, count, database, name):
    with rig.cluster(database, env=model.settings) as cluster:
        seeding.store_tasks(cluster, count)
        worker, beat = cluster.start_worker(wait=False), cluster.start_beat()
        pids = {"the worker": worker.wait_for_log("Worker is ready").pid, "beat": beat.pid}
        if database == "postgres":
            pids["PostgreSQL"] = usage.server_pid(rig.postgres)
        pids |= {"Redis": usage.server_pid(cluster.redis), "the model server": model.pid}
        yield Side(name, partial(_fire, cluster), count, pids)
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
def _bare(rig, model, count):
    results = rig.new_folder() / "results"
    results.touch()
    command = f"-m celery -A benchmarks.bare_agent worker --pool threads --concurrency {SLOTS}"
    with RedisServer(results.parent) as redis, Celery(broker=redis.url) as sender:
        env = model.settings | QUIET | {"BROKER_URL": redis.url, "RESULTS": str(results)}
        with rig.process(*command.split(), "--without-mingle", "--without-gossip", env=env) as worker:
            pids = {"the worker": worker.pid, "Redis": usage.server_pid(redis), "the model server": model.pid}
            yield Side("Bare Celery", partial(_send, sender, results), count, pids)


def _send(sender, results, count):
    results.write_text("")
    began = time.time()
    for _ in range(count):
        sender.send_task("run", [seeding.PROMPT], ignore_result=True)
    wait_for(lambda: results.read_text().count("\n") == count, timeout=120, what="the bare runs")
    ends, outputs = zip(*map(json.loads, results.read_text().splitlines()), strict=True)
    assert all(output.endswith(seeding.PROOF) for output in outputs), outputs[0]
    return max(ends) - began
