"""One trial: work and faults together, then calm, then the audit."""

import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from math import ceil

from tests.chaos.audit import Audit
from tests.chaos.faults import Fault, plan
from tests.chaos.load import Load
from tests.chaos.rig import Rig
from tests.faults.scenes import lines
from tests.support.servers import wait_for

_FAULTS_AT_ONCE = 3
_LONGEST_BACKLOG = 150
_SETTLING_SECS = 120
_UNFINISHED = """
    SELECT (SELECT count(*) FROM runs WHERE finished_at IS NULL)
        + (SELECT count(*) FROM scheduled_tasks WHERE oneshot AND next_run_at IS NOT NULL)
"""


@dataclass
class Report:
    figures: dict[str, object]
    findings: dict[str, list[str]]

    @property
    def passed(self):
        return not any(self.findings.values())

    def __str__(self):
        rows = [f"{name:<31}{value}" for name, value in self.figures.items()]
        for heading, found in self.findings.items():
            rows += [f"{heading:<31}{len(found)}", *(f"    {finding}" for finding in found[:10])]
        return "\n".join(rows)


def trial(folder, database, seed, runs, faults):
    began, planned = time.monotonic(), plan(database, seed, faults)
    with Rig(folder, database) as rig:
        rig.start()
        load = Load(rig, seed)
        load.start()
        # If the backlog stops moving, the audit says what is stuck.
        with suppress(TimeoutError):
            _storm(rig, load, planned, seed, ceil(runs / faults))
            load.stop_recurring()
            _settle(rig, 0)
            while (missing := runs - _runs_in(load.ledger)) > 0:
                load.submit(missing)
                _settle(rig, 0)
        load.stop_recurring()
        audit = Audit(rig, load)
        figures = _figures(audit, load, planned) | {"seconds": round(time.monotonic() - began)}
        return Report(figures, audit.findings())


def _storm(rig, load, planned, seed, runs_per_fault):
    places, seats = threading.Semaphore(_FAULTS_AT_ONCE), defaultdict(threading.Lock)
    began = time.monotonic()

    def strike(fault, locks):
        rig.guarded(fault)
        for lock in locks:
            lock.release()

    with ExitStack() as threads:
        for number, (name, needs) in enumerate(planned, 1):
            locks = [places, *(seats[seat] for seat in needs)]
            for lock in locks:
                lock.acquire()
            _settle(rig, _LONGEST_BACKLOG)
            load.submit(runs_per_fault)
            print(
                f"{time.monotonic() - began:5.0f} s  fault {number}: {name}, {', '.join(needs)}", flush=True
            )
            fault = getattr(Fault(rig, load, needs, f"fault {number} of seed {seed}"), name)
            thread = threading.Thread(target=strike, args=(fault, locks), daemon=True)
            thread.start()
            threads.callback(thread.join)


def _settle(rig, most):
    wait_for(lambda: rig.rows(_UNFINISHED)[0][0] <= most, timeout=_SETTLING_SECS)


def _runs_in(ledger):
    return len({line.split()[1] for line in lines(ledger)})


def _figures(audit, load, planned):
    def tally(names):
        return ", ".join(f"{count} {name}" for name, count in Counter(names).most_common())

    runs = audit.runs.values()
    return {
        "faults": f"{len(planned)}: {tally(name for name, _ in planned)}",
        "runs": f"{len(runs)}: {tally(run.status for run in runs)}",
        "runs in the ledger": _runs_in(load.ledger),
        "runs with a model": sum(run.model not in (None, "script") for run in runs),
        "runs that lost a worker": sum(run.crashes > 0 for run in runs),
        "commands in the ledger": len(audit.entries),
        "commands in the journal": tally(
            status for steps in audit.steps.values() for status in steps.values()
        ),
        "commands approved": len(load.approved),
    }
