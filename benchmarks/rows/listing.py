"""The first page of `tareas list`, against the imports that no such command could do without."""

import subprocess
import sys
import time

from benchmarks import seeding
from benchmarks.rig import DATABASES


def measure(rig, report):
    """`tareas list` with 100,000 tasks."""
    count = rig.size(100_000, least=51)
    for database in rig.databases:
        with rig.cluster(database) as site:
            seeding.store_tasks(site, count)
            # The first trial fills the file and bytecode caches.
            _, *trials = [_trial(site) for _ in range(rig.repeat + 1)]
        imports, listings = zip(*trials, strict=True)
        name = DATABASES[database]
        floor = report.figure("Importing SQLAlchemy and Typer", imports, "ms")
        ours = report.figure(f"{name}, first page of {count:,}", listings, "ms")
        report.target(f"{name} against the imports", ours / floor, "x", at_most=2)


def _trial(site):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import sqlalchemy, typer"], env=site.env, check=True)
    between = time.perf_counter()
    done = site.cli("list")
    ended = time.perf_counter()
    assert done.returncode == 0 and done.stdout.count(" active ") == 50, done.stdout + done.stderr
    return 1000 * (between - began), 1000 * (ended - between)
