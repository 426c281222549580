"""What rules and `hosts` add to a command."""

import tempfile
import time
from pathlib import Path
from statistics import median

from tareas.rules.matching import match
from tareas.text.masking import Mask
from tareas_workers import terminal
from tareas_workers.network.proxy import Proxy
from tareas_workers.sandbox.sandbox import Sandbox

RULES = [f"git sub{number} logs/*.log *" for number in range(197)] + ["git log *", "grep *", "head *"]
# Each is new text, so that none is answered from the cache of parsed commands.
COMMAND = "git log --since='2027-06-01 09:00' -n {number} 2>&1 | grep -E 'fix|revert' | head -20"
MATCHES, COMMANDS, TRIALS = 300, 30, 3


def measure(rig, report):
    """Matching a command against 200 rules, and a sandboxed command with and without hosts."""
    matching = [_median_ms(_match, range(n * MATCHES, (n + 1) * MATCHES)) for n in range(TRIALS)]
    report.target("Against 200 rules", report.figure("One command", matching, "ms"), "ms", at_most=2)
    with tempfile.TemporaryDirectory() as folder:
        plain, with_hosts = [], []
        for _ in range(TRIALS):
            plain.append(_median_ms(lambda _: _run(Path(folder), None), range(COMMANDS)))
            with_hosts.append(_median_ms(lambda _: _run_with_hosts(Path(folder)), range(COMMANDS)))
    added = report.figure("With hosts", with_hosts, "ms") - report.figure("Sandboxed", plain, "ms")
    report.target("What hosts adds", added, "ms", at_most=100)


def _match(number):
    assert match(RULES, COMMAND.format(number=number)).rules == tuple(RULES[-3:])


def _run_with_hosts(folder):
    with Proxy(("example.com",)) as proxy:
        _run(folder, proxy)


def _run(folder, proxy):
    result = terminal.run(
        "true",
        workdir=folder,
        env=terminal.environment((), {}),
        timeout=30,
        lease=terminal.LocalLease(terminal.clock() + 60),
        mask=Mask([]),
        sandbox=Sandbox((), proxy=proxy),
    )
    assert result.exit_code == 0, result


def _median_ms(work, numbers):
    times = []
    for number in numbers:
        began = time.perf_counter()
        work(number)
        times.append(1000 * (time.perf_counter() - began))
    return median(times)
