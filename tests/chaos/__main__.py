"""`make chaos`, or `python -m tests.chaos --help`."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.chaos.trial import trial


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos")
    parser.add_argument("--database", choices=["postgres", "sqlite"], help="default: one after the other")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=5000, help="at least so many runs write to the ledger")
    parser.add_argument("--faults", type=int, default=100)
    options = parser.parse_args()
    if min(options.runs, options.faults) < 1:
        parser.error("--runs and --faults must be at least 1")

    passed = True
    for database in [options.database] if options.database else ["postgres", "sqlite"]:
        folder = Path(tempfile.mkdtemp(prefix="tareas-chaos-"))
        print(f"{database}, seed {options.seed}, in {folder}", flush=True)
        report = trial(folder, database, options.seed, options.runs, options.faults)
        print(f"\n{report}\n", flush=True)
        if report.passed:
            shutil.rmtree(folder)
        else:
            print(f"FAILED. The logs and the ledger are kept in {folder}\n")
            passed = False
    return 0 if passed else 1


sys.exit(main())
