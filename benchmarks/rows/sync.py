"""`tareas sync` of a long config file: into an empty database, then again with nothing changed."""

import json
import time

from benchmarks import seeding
from benchmarks.rig import DATABASES

_SCHEDULES = (
    "daily at {hour}:{minute:02}",
    "weekdays at {hour}:{minute:02}",
    "{minute} {hour} * * 1",
    "every 45m",
    "hourly",
)
# How much dearer a task may be in the long file for the time still to count as linear.
LINEAR = 1.3


def measure(rig, report):
    """Config sync of 10,000 and 100,000 tasks."""
    sizes = 1, rig.size(10_000, least=100), rig.size(100_000, least=1000)
    for database in rig.databases:
        trials = {size: [_trial(rig, database, size) for _ in range(rig.repeat)] for size in sizes}
        for index, what in enumerate(("all new", "unchanged")):
            name = f"{DATABASES[database]}, {what}"
            start_up, few, many = (
                report.figure(f"{name}, {size:,} in the file", [t[index] for t in trials[size]], "s")
                for size in sizes
            )
            if few <= start_up:
                report.note("The shorter file is lost in the noise of start-up. Raise --scale for a ratio.")
                continue
            ratio = (many - start_up) / (few - start_up) * sizes[1] / sizes[2]
            report.target(f"{name}, cost per task beyond start-up", ratio, "x", at_most=LINEAR)


def _config(count):
    tables = []
    for number in range(count):
        minutes, kind = divmod(number, len(_SCHEDULES))
        schedule = _SCHEDULES[kind].format(hour=minutes // 60 % 24, minute=minutes % 60)
        values = {"name": f"task {number}", "schedule": schedule, "prompt": seeding.PROMPT}
        tables += ["[[scheduler.tasks]]", *(f"{key} = {json.dumps(value)}" for key, value in values.items())]
    return "\n".join(tables)


def _trial(rig, database, count):
    with rig.cluster(database) as site:
        assert not site.scheduler.list()
        site.config_path.write_text(_config(count))
        times = []
        for added in (count, 0):
            began = time.perf_counter()
            done = site.cli("sync", timeout=600)
            times.append(time.perf_counter() - began)
            expected = f" {added:,} added, 0 updated, 0 removed, {count - added:,} unchanged."
            assert done.returncode == 0 and expected in done.stdout, done.stdout + done.stderr
            assert seeding.count_rows(site, "scheduled_tasks") == count
        return times
