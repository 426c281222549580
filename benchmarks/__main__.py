"""Measures Tareas beside its peers, with real processes on loopback and every guarantee on.

A missed target is a result. The exit status is 1 only if a row could not be measured.
"""

import argparse
import signal
import sys
import traceback
from pathlib import Path

from benchmarks import machine
from benchmarks.report import Report
from benchmarks.rig import DATABASES, Rig
from benchmarks.rows import (
    approval,
    burst,
    caching,
    chain,
    idle,
    listing,
    neighbours,
    outside_agent,
    punctuality,
    rules,
    sandbox,
    secrets,
    slow_model,
    sync,
    up_memory,
    views,
    webhooks,
    whole_runs,
)

ROWS = {
    "burst": burst.beside_peers,
    "burst-large": burst.large,
    "burst-varied": burst.varied,
    "idle": idle.measure,
    "up-memory": up_memory.measure,
    "punctuality": punctuality.measure,
    "approval": approval.measure,
    "press": approval.by_press,
    "chain": chain.measure,
    "webhook": webhooks.measure,
    "whole-runs": whole_runs.measure,
    "concurrent": slow_model.concurrent,
    "neighbours": neighbours.measure,
    "scaling": slow_model.scaling,
    "scaling-large": slow_model.scaling_large,
    "caching": caching.measure,
    "rules": rules.measure,
    "secrets": secrets.measure,
    "view": views.measure,
    "sandbox": sandbox.measure,
    "outside-agent": outside_agent.measure,
    "list": listing.measure,
    "sync": sync.measure,
}


def read_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:<15}{row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="default: all")
    add("--repeat", type=int, default=3, metavar="N", help="trials for each figure (default: 3)")
    add("--scale", type=float, default=1, help="share of the full size, such as 0.05 for a quick look")
    add("--database", choices=DATABASES, help="default: both")
    add("--no-peers", action="store_true", help="leave out the other schedulers, DBOS and Temporal")
    add("--json", type=Path, default=Path(__file__).with_name("results.json"), metavar="PATH")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in ROWS]:
        parser.error(f'There is no row "{unknown[0]}". The rows are {", ".join(ROWS)}.')
    if arguments.repeat < 1 or not 0 < arguments.scale <= 1:
        parser.error("--repeat must be at least 1, and --scale above 0 and at most 1.")
    if arguments.json.is_dir() or not arguments.json.parent.is_dir():
        parser.error(f"--json must name a file in a folder that exists, which {arguments.json} is not.")
    return arguments


def main():
    arguments = read_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    databases = [arguments.database] if arguments.database else list(DATABASES)
    with Rig(arguments.repeat, arguments.scale, databases, peers=not arguments.no_peers) as rig:
        report = Report(arguments.json, machine.describe(rig), rig.repeat, rig.scale)
        for name in arguments.rows or ROWS:
            report.begin(name, ROWS[name].__doc__)
            try:
                ROWS[name](rig, report)
            except Exception:
                report.fail(traceback.format_exc())
            report.end()
    return report.conclude()


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
