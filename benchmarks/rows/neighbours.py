"""How much later a task that only runs `true` ends, while other tasks load the same worker."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

import httpx

from benchmarks import usage
from benchmarks.rig import DATABASES
from tests.support.servers import free_port, wait_for
from tests.support.webhooks import bearing

COMMANDS, COMMAND_BYTES = 32, 30 * 10**6
WEBHOOKS, WEBHOOK_BYTES, SENDERS = 600, 10**6, 8
PRECHECKS, PRECHECK_BYTES = 6, 64 * 10**6
SCRIPT = {"schedule": "manual", "model": "script", "trusted": True}
_PAUSE_SECS = 0.2


def measure(rig, report):
    """A neighbour's delay, and the worker's memory, beside large outputs, webhooks and prechecks."""
    loads = {
        "commands": _commands,
        "webhooks in turn": partial(_webhooks, overlap="skip"),
        "webhooks side by side": partial(_webhooks, overlap="allow"),
        "prechecks": _prechecks,
    }
    for database in rig.databases:
        for what, load in loads.items():
            name = f"{DATABASES[database]}, {what}"
            delays, peaks = zip(*(_trial(rig, database, load) for _ in range(rig.repeat)), strict=True)
            delay = report.figure(f"{name}, longest delay", delays, "s")
            report.figure(f"{name}, worker's peak", peaks, "MB")
            report.target(f"{name}, longest delay", delay, "s", at_most=1)
            report.target(f"{name}, worker's highest peak", max(peaks), "MB", at_most=600)
    report.note("The neighbour runs again and again until the load is over. Its slowest run counts.")


def _trial(rig, database, load):
    with rig.cluster(database, env={"TAREAS_WEB_PORT": str(free_port())}) as cluster:
        neighbour = cluster.start().create("$ true", name="neighbour", **SCRIPT)
        work = load(rig, cluster)
        alone = median(_seconds_of(cluster, neighbour) for _ in range(5))
        over = threading.Event()
        with ThreadPoolExecutor() as pool:
            peak, loading = pool.submit(_peak_mb, cluster.worker.pid, over), pool.submit(work)
            try:
                beside = [_seconds_of(cluster, neighbour)]
                while not loading.done():
                    beside.append(_seconds_of(cluster, neighbour))
            finally:
                over.set()
        loading.result()
        return max(beside) - alone, peak.result()


def _seconds_of(cluster, task):
    time.sleep(random.uniform(0, _PAUSE_SECS))
    asked = time.time()
    [run] = _succeeded(cluster, [cluster.run_now(task).id])
    return run.finished_at.timestamp() - asked


def _peak_mb(pid, over):
    peak = usage.resident_mb(pid)
    while not over.wait(0.01):
        peak = max(peak, usage.resident_mb(pid))
    return peak


def _succeeded(cluster, run_ids):
    runs = []
    for run_id in run_ids:
        wait_for(lambda run_id=run_id: cluster.scheduler.get_run(run_id).finished, timeout=600, what="a run")
        runs.append(run := cluster.scheduler.get_run(run_id))
        assert run.status == "succeeded", run.reason
    return runs


def _log(size):
    """Lines that all differ, as a server's log has them. One emoji makes a `str` four times as large."""
    chance, text = random.Random(1), bytearray("🚀 started\n".encode())
    while len(text) < size:
        text += b"INFO request %016x to /items/%d took %d ms\n" % tuple(map(chance.getrandbits, (64, 20, 9)))
    return bytes(text[:size])


def _commands(rig, cluster):
    (file := cluster.folder / "printed").write_bytes(_log(rig.size(COMMAND_BYTES)))
    task = cluster.create(f"$ cat '{file}'", overlap="allow", **SCRIPT)
    return lambda: _succeeded(cluster, [cluster.run_now(task).id for _ in range(COMMANDS)])


def _webhooks(rig, cluster, overlap):
    cluster.spawn("tareas", "web").wait_for_log("Web is ready")
    task = cluster.create('$ wc -c < "$TAREAS_INPUT_FILE"', overlap=overlap, **SCRIPT)
    hook, body = cluster.scheduler.webhook(task), _log(WEBHOOK_BYTES)

    def deliver(client):
        return (
            client.post(hook.url, content=body, headers=bearing(hook.secret)).raise_for_status().json()["id"]
        )

    def work():
        with httpx.Client(trust_env=False, timeout=60) as client, ThreadPoolExecutor(SENDERS) as senders:
            run_ids = list(senders.map(deliver, [client] * rig.size(WEBHOOKS)))
        assert {int(run.output) for run in _succeeded(cluster, run_ids)} == {WEBHOOK_BYTES}

    return work


def _prechecks(rig, cluster):
    (file := cluster.folder / "watched").write_bytes(_log(rig.size(PRECHECK_BYTES)))
    watching = {
        "precheck": f"echo $TAREAS_RUN_ID; cat '{file}'; echo $TAREAS_RUN_ID",
        "only_if_changed": True,
    }
    prompt = '$ grep -q "$TAREAS_RUN_ID" "$TAREAS_CHANGES_FILE"'
    tasks = [cluster.create(prompt, name=f"{n}", **watching, **SCRIPT) for n in range(PRECHECKS)]
    # The second run of each has the first one's output to compare with.
    return lambda: _succeeded(cluster, [cluster.run_now(task).id for task in tasks * 2])
