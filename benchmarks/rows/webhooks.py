"""From sending a webhook to its answer, and to the moment that its run's command marks a file."""

import random
import time
import uuid

import httpx

from benchmarks.report import percentile
from benchmarks.rig import DATABASES
from tests.support.servers import free_port, wait_for
from tests.support.webhooks import from_github

DELIVERIES_PER_TRIAL = 100
# About the size of a push event.
BODY = b'{"after": "%%s", "commits": "%s"}' % (b"x" * 8000)


def measure(rig, report):
    """Webhook sent to answered, and to its run's command started."""
    each = rig.size(DELIVERIES_PER_TRIAL, least=5)
    for database in rig.databases:
        env = {"TAREAS_WEB_PORT": str(free_port())}
        with rig.cluster(database, env=env) as cluster, httpx.Client(trust_env=False, timeout=60) as client:
            marker = cluster.start().folder / "started"
            cluster.spawn("tareas", "web").wait_for_log("Web is ready")
            trials = []
            for _ in range(rig.repeat):
                task = cluster.create(f"$ : >> '{marker}'", schedule="manual", model="script", trusted=True)
                hook = cluster.scheduler.webhook(task)
                _deliver(cluster, client, hook, marker)
                trials.append([_deliver(cluster, client, hook, marker) for _ in range(each)])
        for column, what in enumerate(("answered", "started")):
            name, delays = f"{DATABASES[database]}, {what}", [[pair[column] for pair in t] for t in trials]
            report.figure(f"{name}, p50", [percentile(trial, 50) for trial in delays], "ms")
            p99 = report.figure(f"{name}, p99", [percentile(trial, 99) for trial in delays], "ms")
            report.target(f"{name}, p99", p99, "ms", at_most=250)
    report.note(f"A trial is {each} signed deliveries of 8 kB, one after another, after one that warms up.")


def _deliver(cluster, client, hook, marker):
    # Keeps deliveries from falling into step with beat's polling of SQLite.
    time.sleep(random.uniform(0, 0.02))
    # An equal body would be taken for a replay.
    body = BODY % uuid.uuid4().hex.encode()
    headers = from_github(hook.secret, body, str(uuid.uuid4()))
    sent = time.time()
    reply = client.post(hook.url, content=body, headers=headers)
    answered = time.time()
    run = reply.raise_for_status().json()["id"]
    wait_for(lambda: cluster.scheduler.get_run(run).finished, what="the run to finish")
    assert cluster.scheduler.get_run(run).status == "succeeded"
    started = marker.stat().st_mtime
    marker.unlink()
    return 1000 * (answered - sent), 1000 * (started - sent)
