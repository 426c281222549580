"""Many tasks due at once: from the due time to the last message on Redis, with no worker."""

import base64
import json
import math
import time
from functools import cache

from benchmarks import seeding
from benchmarks.peers.launching import PEERS, Peer
from benchmarks.rig import DATABASES
from tareas.operations.definitions import definitions
from tareas.store.tasks import tasks
from tareas.task.definition import define
from tareas.task.option_list import DEFAULT_QUEUE
from tests.support.servers import RedisServer
from tests.support.site import now

DUE = 10_000
SLOW_PEERS_DUE = 1000
SLOW_PEERS_SECS = 6
_PATIENCE_SECS = 300
_DAYS = ("* * *", "* * 1-5", "* * 0,6", "* * 1", "* * 2,4", "1 * *", "15 * *", "1,15 * *")


class NotReadyInTime(Exception):
    pass


def beside_peers(rig, report):
    """10,000 tasks due at once, beside other schedulers."""
    count = rig.size(DUE)
    ours = {database: _plain_rate(rig, report, database) for database in rig.databases}
    message = _plain_trials(rig, rig.databases[0])[0][1]
    trials = [_raw_lpush(rig, message, count) for _ in range(rig.repeat)]
    report.figure("The limit: ready-made messages by pipelined LPUSH", trials, "messages/s")
    if not rig.peers:
        return
    theirs = {}
    for name in PEERS:
        due, cap = (
            (count, _PATIENCE_SECS) if name == "RedBeat" else (rig.size(SLOW_PEERS_DUE), SLOW_PEERS_SECS)
        )
        trials = report.try_peer(name, _trials, rig, 4 + due / 10_000, _peer_trial, name, due, cap)
        if not trials:
            continue
        theirs[name] = report.figure(f"{name}, {due:,} due", [rate for rate, _ in trials], "messages/s")
        if (sent := min(sent for _, sent in trials)) < due:
            report.note(f"{name} was stopped after {cap} s, when it had sent as few as {sent:,}.")
    report.note("Peers get interval schedules, which cost them less than cron. Those on SQL get fewer due.")
    if "RedBeat" not in theirs:
        return
    for database, rate in ours.items():
        report.target(f"{DATABASES[database]} against RedBeat", rate / theirs["RedBeat"], "x", at_least=10)


def large(rig, report):
    """100,000 tasks due at once."""
    _against_plain(rig, report, rig.size(100_000), seeding.store_tasks, "due", 1.3)


def varied(rig, report):
    """10,000 tasks due at once, each with a cron expression of its own."""
    _varied_rows(rig.size(DUE))
    _against_plain(rig, report, rig.size(DUE), _store_varied, "due, all different", 2)


def _against_plain(rig, report, count, store, words, limit):
    for database in rig.databases:
        plain, name = _plain_rate(rig, report, database), DATABASES[database]
        trials = _trials(rig, 1.5 + count / 20_000, _tareas_trial, database, count, store)
        rate = report.figure(f"Tareas on {name}, {count:,} {words}", [r for r, _ in trials], "messages/s")
        report.target(f"{name}, cost per run against the plain burst", plain / rate, "x", at_most=limit)


def _plain_rate(rig, report, database):
    label = f"Tareas on {DATABASES[database]}, {rig.size(DUE):,} due"
    return report.figure(label, [rate for rate, _ in _plain_trials(rig, database)], "messages/s")


@cache
def _plain_trials(rig, database):
    return _trials(rig, 1.5, _tareas_trial, database, rig.size(DUE), seeding.store_tasks)


def _trials(rig, notice, trial, *arguments):
    """The due time is chosen before storing, so a machine that stores slowly needs more notice."""
    results = []
    while len(results) < rig.repeat:
        try:
            results.append(trial(rig, notice, *arguments))
        except NotReadyInTime as late:
            notice += 1.3 * late.args[0] + 0.5
    return results


def _watch(client, queue, due, count, cap, *, rest):
    """Returns the messages, and the seconds from the due time until they were all there."""
    if (late := time.time() + rest - due) > 0:
        raise NotReadyInTime(late)
    time.sleep(max(0, due - time.time() - 0.05))
    assert not client.llen(queue) or time.time() >= due, "Messages were sent before they were due"
    while (sent := client.llen(queue)) < count and time.time() < due + cap:
        time.sleep(max(0.002, (time.time() - due) / 200))
    seconds = time.time() - due
    assert sent, f"Nothing was sent in {cap} s"
    return client.lrange(queue, -sent, -1), seconds


def _first_arguments(messages):
    return sorted(json.loads(base64.b64decode(json.loads(message)["body"]))[0][0] for message in messages)


def _tareas_trial(rig, notice, database, count, store):
    with rig.cluster(database) as cluster, cluster.redis.client() as client:
        cluster.start_beat()
        cluster.scheduler.list()
        due = time.time() + notice
        store(cluster, count, due=due)
        messages, seconds = _watch(client, DEFAULT_QUEUE, due, count, _PATIENCE_SECS, rest=0.2)
        runs = cluster.sql("SELECT id, task_id FROM runs WHERE status = 'queued'")
        assert len(runs) == len({task for _, task in runs}) == count, "Not one run for each task"
        assert _first_arguments(messages) == sorted(run for run, _ in runs), "Not one message for each run"
        assert client.llen(DEFAULT_QUEUE) == count, "More messages followed"
        assert not cluster.sql("SELECT 1 FROM scheduled_tasks WHERE next_run_at <= :now", now=now())
        return count / seconds, messages[0]


def _peer_trial(rig, notice, name, count, cap):
    with Peer(rig, name) as peer:
        due = math.ceil(time.time() + notice)
        peer.start_beat(count, due)
        messages, seconds = _watch(peer.redis, "celery", due, count, cap, rest=0.5)
        assert len(set(_first_arguments(messages))) == len(messages), f"{name} sent a task twice"
        return len(messages) / seconds, len(messages)


def _raw_lpush(rig, message, count):
    with RedisServer(rig.new_folder()) as server, server.client() as client:
        client.ping()
        began = time.perf_counter()
        for done in range(0, count, 1000):
            pipeline = client.pipeline(transaction=False)
            for _ in range(min(1000, count - done)):
                pipeline.lpush("queue", message)
            pipeline.execute()
        seconds = time.perf_counter() - began
        assert client.llen("queue") == count
        return count / seconds


@cache
def _varied_rows(count):
    at = now()
    # No task may come due again during a trial.
    hours = [(at.hour + ahead) % 24 for ahead in range(2, 24)]
    lines = [f"{minute} {hour} {days}" for minute in range(60) for hour in hours for days in _DAYS]
    same = {"prompt": seeding.PROMPT, "timezone": "UTC", "trusted": True}
    defined = [define(same | {"name": f"task {line}", "schedule": line}) for line in lines[:count]]
    rows = [definitions.new_row(one, definitions.read_schedule(one, at), at) for one in defined]
    assert len({row["rule"] for row in rows}) == count
    return rows


def _store_varied(site, count, *, due):
    changes = {"source": "person", "next_run_at": seeding.instant(due)}
    with site.ctx.db.write() as tx:
        tasks.add(tx, [row | changes for row in _varied_rows(count)])
        tx.wake_beat()
    seeding.settle(site)
