"""From the call that approves a command to the moment that the command itself marks a file."""

import random
import time
from functools import partial

from benchmarks import seeding
from benchmarks.report import percentile
from benchmarks.rig import DATABASES
from tests.support.servers import wait_for
from tests.support.telegram_server import TelegramServer

APPROVALS_PER_TRIAL = 100


def measure(rig, report):
    """Approval to command started, with 10,000 other runs waiting."""
    others, each = rig.size(10_000), rig.size(APPROVALS_PER_TRIAL, least=5)
    for database in rig.databases:
        with rig.model(delay=0) as model, rig.cluster(database, env=model.settings) as cluster:
            marker, count = cluster.folder / "started", each * rig.repeat
            cluster.start()
            first = cluster.wait_for_approval(cluster.run_now(cluster.create(f"$ : >> '{marker}'")))
            seeding.store_waiting_runs(cluster, first, others + count - 1)
            chosen = random.Random(0).sample(cluster.sql("SELECT id, run_id FROM approvals"), count)
            delays = [
                _approve(cluster, partial(cluster.scheduler.approve, approval), run, marker)
                for approval, run in chosen
            ]
            assert seeding.count_rows(cluster, "runs WHERE status = 'waiting'") == others
        name, trials = DATABASES[database], [delays[at : at + each] for at in range(0, count, each)]
        report.figure(f"{name}, p50", [percentile(trial, 50) for trial in trials], "ms")
        p99 = report.figure(f"{name}, p99", [percentile(trial, 99) for trial in trials], "ms")
        report.target(f"{name}, p99", p99, "ms", at_most=500)
    report.note(f"A trial is {each} approvals, one after another.")


def by_press(rig, report):
    """A press in Telegram to command started, against a stand-in for the service."""
    count = rig.size(APPROVALS_PER_TRIAL, least=5)
    # Messages to one chat are paced, so the requests are spread over many.
    chats = {f"chat{number}": 2000 + number for number in range(25)}
    for database in rig.databases:
        with TelegramServer() as telegram:
            config = "".join(
                telegram.table(name).replace(f"chat = {telegram.chat}", f"chat = {chat}")
                for name, chat in chats.items()
            )
            for chat in chats.values():
                telegram.say("/start", chat, chat=chat)
            with rig.cluster(database, config=config) as cluster:
                cluster.json("people", "add", "Approver", "--role", "approver", "--telegram", "7")
                marker = cluster.start().folder / "started"
                tasks = [
                    cluster.create(f"$ : >> '{marker}'", name=name, notify=[name], model="script")
                    for name in chats
                ]
                delays = [
                    _press(cluster, telegram, tasks[n % len(tasks)], marker)
                    for n in range(count * rig.repeat)
                ]
        name, trials = DATABASES[database], [delays[at : at + count] for at in range(0, len(delays), count)]
        report.figure(f"{name}, p50", [percentile(trial, 50) for trial in trials], "ms")
        p99 = report.figure(f"{name}, p99", [percentile(trial, 99) for trial in trials], "ms")
        report.target(f"{name}, p99", p99, "ms", at_most=500)


def _press(cluster, telegram, task, marker):
    before, run = len(telegram.messages), cluster.run_now(task)
    [request] = wait_for(lambda: [m for m in telegram.messages[before:] if m.buttons], what="the request")
    return _approve(cluster, lambda: telegram.press(request, "Approve", 7), run.id, marker)


def _approve(cluster, approve, run, marker):
    # Keeps approvals from falling into step with beat's polling of SQLite.
    time.sleep(random.uniform(0, 0.02))
    assert not marker.exists(), "A command ran without approval"
    approved = time.time()
    approve()
    wait_for(marker.exists, what="the approved command")
    wait_for(lambda: cluster.scheduler.get_run(run).finished, what="the run to finish")
    assert cluster.scheduler.get_run(run).status == "succeeded"
    started = marker.stat().st_mtime
    marker.unlink()
    return 1000 * (started - approved)
