"""How long each page takes over HTTP, with many tasks and a long history.

python -m benchmarks.pages [--tasks 100000] [--runs 1000000] [--database sqlite|postgres]
"""

import argparse
import hashlib
import random
import statistics
import tempfile
import time
import uuid
from contextlib import ExitStack
from datetime import timedelta
from itertools import chain, product

from benchmarks.seeding import settle
from tareas.operations.definitions import definitions
from tareas.store.schema import metadata
from tareas.store.schema.columns import instant_text
from tareas.task.definition import define
from tareas.text.words import to_index
from tests.support.servers import PostgresServer
from tests.support.site import Site, now
from tests.support.web import serving

# The first is the soonest, so the timeline is full of the kind that costs most to draw.
SCHEDULES = ("* * * * *", "every 5m", "hourly", "daily at 9am", "weekdays at 8:30")
STEPS = 25


def id_of(kind, number):
    return str(uuid.UUID(bytes=hashlib.sha256(f"{kind}{number}".encode()).digest()[:16]))


def task_rows(count, at):
    kinds = [
        define({"name": "task", "schedule": words, "prompt": "Check. " * 30, "timezone": "UTC"})
        for words in SCHEDULES
    ]
    rows = [definitions.new_row(kind, definitions.read_schedule(kind, at), at) for kind in kinds]
    for number in range(count):
        yield rows[number % len(rows)] | {
            "id": id_of("task", number),
            "name": f"task {number}",
            "source": "person",
        }


def report(number, count):
    """Words that every result has, that a few have, that one has, and that only the older half has."""
    old = " The legacy server is up." if number < count / 2 else ""
    return "All is well. " * 14 + f"Disk{number % 1000:03} was checked as job{number}.{old}"


def run_rows(count, tasks, waiting, at):
    """The newest fifth is one watchdog's, with nothing to report: the inbox has to look past it."""
    same = {"manual": False, "late": False, "trusted": False, "queue": "tareas", "timezone": "UTC"}
    same |= {"options_json": "{}", "prompt": "Check. " * 30, "tokens": 1500, "cost": 0.004}
    for number in range(count):
        watchdog, waits = number >= count * 0.8, number >= count - waiting
        task = 0 if watchdog and not waits else number % tasks
        when = instant_text(at - timedelta(seconds=2 * (count - number)))
        failed = not watchdog and number % 53 == 0
        quiet = not (failed or waits) and (watchdog or number % 3 > 0)
        output = None if quiet or waits else report(number, count)
        yield same | {
            "id": id_of("run", number),
            "task_id": id_of("task", task),
            "task_name": f"task {task}",
            "status": "waiting" if waits else "failed" if failed else "succeeded",
            "quiet": quiet,
            "output": output,
            "words": to_index(output),
            **dict.fromkeys(("due_at", "created_at", "started_at"), when),
            "finished_at": None if waits else when,
        }


def approval_rows(runs, tasks, waiting, at):
    later = at + timedelta(days=1)
    for number in range(runs - waiting, runs):
        task = {"task_id": id_of("task", number % tasks), "task_name": f"task {number % tasks}"}
        place = {
            "id": id_of("approval", number),
            "run_id": id_of("run", number),
            "step": STEPS,
            "position": 1,
        }
        times = {"created_at": at, "expires_at": later, "alarm_at": later}
        yield task | place | times | {"kind": "command", "status": "pending", "command": "df -h"}


def step_rows(run_numbers, at):
    same = {"position": 1, "kind": "command", "status": "done", "attempt": 1, "permit": "trust"}
    same |= {
        "exit_code": 0,
        "started_at": at,
        "finished_at": at,
        "text": "df -h",
        "output": "41% used\n" * 40,
    }
    return (same | {"run_id": id_of("run", run), "number": n} for run in run_numbers for n in range(STEPS))


def grant_rows(tasks, at):
    same = {"kind": "command", "scope": "", "created_at": at, "created_by": "benchmark", "command": "df -h"}
    return (same | {"id": id_of("grant", n), "task_id": id_of("task", n)} for n in range(0, tasks, 10))


def day_rows(tasks, at):
    """Tasks differ in cost by a factor of ten or so, and each varies by half from day to day."""
    days = [(at - timedelta(days=back)).date().isoformat() for back in range(30)]
    same, chance = {"succeeded": 9, "failed": 1}, random.Random(0)
    for scope, day in product((f"*{digit:x}" for digit in range(16)), days):
        yield same | {"scope": scope, "day": day, "tokens": 15_000, "cost": 0.04}
    for number in range(tasks):
        usual = 15_000 * chance.lognormvariate(0, 1)
        for day in days[:3]:
            tokens = round(usual * chance.uniform(0.5, 1.5))
            yield same | {"scope": id_of("task", number), "day": day, "tokens": tokens, "cost": tokens * 3e-6}


def load(site, table, rows):
    first = next(rows)
    columns = ", ".join(metadata.tables[table].c[key].name for key in first)
    values = (
        [instant_text(value) if hasattr(value, "tzinfo") else value for value in row.values()]
        for row in chain([first], rows)
    )
    with site.ctx.db.write() as tx:
        cursor = tx.connection.connection.cursor()
        if tx.postgres:
            with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                for row in values:
                    copy.write_row(row)
        else:
            cursor.execute("PRAGMA cache_size = -1000000")
            cursor.executemany(
                f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * len(first))})", values
            )


def fill(site, tasks, runs):
    at, waiting = now(), max(1, min(tasks, runs // 10) // 100)
    load(site, "scheduled_tasks", task_rows(tasks, at))
    load(site, "runs", run_rows(runs, tasks, waiting, at))
    load(site, "approvals", approval_rows(runs, tasks, waiting, at))
    load(site, "steps", step_rows([0, *range(runs - waiting, runs)], at))
    load(site, "grants", grant_rows(tasks, at))
    load(site, "days", day_rows(tasks, at))
    settle(site)


def pages(tasks, runs):
    busiest = id_of("task", 0)
    return {
        "overview": "/",
        "approvals": "/approvals",
        "one approval": f"/approvals/{id_of('approval', runs - 1)}",
        "grants": "/grants",
        "tasks": "/tasks",
        "tasks, last page": f"/tasks?cursor={tasks - 30}",
        "search without a match": "/tasks?q=nothing",
        "search that matches some": "/tasks?q=77",
        "search that matches all": "/tasks?q=task",
        "tasks needing attention": "/tasks?state=attention",
        "the busiest task": f"/tasks/{busiest}",
        "editor": f"/tasks/{busiest}/edit",
        "schedule preview": "/tasks/preview?schedule=weekdays+at+9am",
        "results": "/results",
        "a task's results": f"/results?task={busiest}",
        "unread results": "/results?unread=1",
        "results of some tasks": "/results?task=777" if tasks > 777 else "/results?task=7",
        "results of most tasks": "/results?task=task",
        "results, no such word": "/results?q=nothing",
        "results, a rare word": "/results?q=disk003",
        "results, a common word": "/results?q=well",
        "results, an old word": "/results?q=legacy",
        "results, word and task": f"/results?q=well&task={busiest}",
        "results, word and date": f"/results?q=well&until={runs}s",
        "results, between dates": f"/results?since={runs + 3600}s&until={runs}s",
        "spend": "/spend",
        "runs": "/runs",
        "failed runs": "/runs?status=failed",
        "waiting runs": "/runs?status=waiting",
        "a task's failed runs": f"/runs?status=failed&task={busiest}",
        "one run": f"/runs/{id_of('run', 0)}",
        "health": "/health",
    }


def measure(database, tasks, runs, repeats):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        url = stack.enter_context(PostgresServer()).new_database() if database == "postgres" else None
        site = stack.enter_context(Site(folder, url))
        fill(site, tasks, runs)
        served = stack.enter_context(serving(site))
        client = stack.enter_context(served.client())
        client.get("/login", params={"token": served.token})
        print(f"{database}: {tasks:,} tasks, {runs:,} runs, {repeats} requests after a first")
        print(f"{'page':<24}{'first ms':>10}{'median ms':>11}{'worst ms':>10}{'KiB':>6}")
        for name, path in pages(tasks, runs).items():
            times = []
            for _ in range(repeats + 1):
                start = time.perf_counter()
                size = len(client.get(path).raise_for_status().content) / 1024
                times.append((time.perf_counter() - start) * 1000)
            first, *rest = times
            print(f"{name:<24}{first:>10.0f}{statistics.median(rest):>11.0f}{max(rest):>10.0f}{size:>6.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--database", choices=["sqlite", "postgres"])
    arguments = parser.parse_args()
    if min(arguments.tasks, arguments.runs) < 100 or arguments.repeats < 1:
        parser.error("Give at least 100 tasks, 100 runs and 1 repeat.")
    for database in [arguments.database] if arguments.database else ["sqlite", "postgres"]:
        measure(database, arguments.tasks, arguments.runs, arguments.repeats)


if __name__ == "__main__":
    main()
