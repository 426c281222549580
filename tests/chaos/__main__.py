"""`make chaos`, or `python -m tests.chaos --help`."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.chaos.plan import KINDS, plan
from tests.support.full_disk import on_small_disk


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos")
    parser.add_argument("--database", choices=["postgres", "sqlite"], help="default: one after the other")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=5000, help="at least so many runs write to the ledger")
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--hold-every", type=int, default=100, help="one fault in so many lasts 75 s")
    parser.add_argument(
        "--only", nargs="+", choices=KINDS, default=KINDS, metavar="FAULT", help="of: %(choices)s"
    )
    parser.add_argument("--real-disk", action="store_true", help="for the whole database; it is never filled")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if min(options.runs, options.faults, options.hold_every) < 1:
        parser.error("--runs, --faults and --hold-every must be at least 1")
    if not shutil.which("bwrap"):
        parser.error("bwrap is not installed: apt install bubblewrap")
    kinds = set(options.only) - ({"full_disk"} if options.real_disk else set())
    try:
        plans = {
            database: plan(database, options.seed, options.faults, kinds, options.hold_every)
            for database in ([options.database] if options.database else ["postgres", "sqlite"])
        }
    except ValueError as error:
        parser.error(str(error))
    if options.inside:
        return _inside(options, plans[options.database])
    return max(_in_a_namespace(options, database) for database in plans)


def _in_a_namespace(options, database):
    """Where there is a disk to fill, and from which no process outlives the trial."""
    folder = Path(tempfile.mkdtemp(prefix="tareas-chaos-"))
    # PostgreSQL may run as another user.
    folder.chmod(0o755)
    print(f"{database}, seed {options.seed}, in {folder}", flush=True)
    bwrap = on_small_disk(folder / "small-disk", min(1024, 128 + options.runs // 40))
    again = [sys.executable, "-m", "tests.chaos", *sys.argv[1:], "--database", database, "--inside", folder]
    # Bubblewrap covers parts of /proc, and Linux lets a run's sandbox mount its own only beside a whole one.
    command = [*bwrap, "--unshare-pid", "--proc", "/proc", "--bind", "/proc", folder / "proc", *again]
    if subprocess.run(command, env=os.environ | {"TMPDIR": str(folder)}).returncode:
        print(f"FAILED. The logs, the ledger and the database are kept in {folder}\n", flush=True)
        return 1
    shutil.rmtree(folder)
    return 0


def _inside(options, planned):
    # The outer process need not spend seconds on importing the product.
    from tests.chaos.trial import trial

    disk = options.inside / ("real-disk" if options.real_disk else "small-disk")
    disk.mkdir(exist_ok=True)
    report = trial(options.inside, disk, options.database, options.seed, options.runs, planned)
    print(f"\n{report}\n", flush=True)
    if not (report.passed or options.real_disk):
        shutil.copytree(disk, options.inside / "database", symlinks=True)
    return 0 if report.passed else 1


sys.exit(main())
