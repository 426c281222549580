"""One trial: work and faults together, then calm, then the audit."""

import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass
from math import ceil

from tests.chaos.audit import Audit
from tests.chaos.faults import Fault
from tests.chaos.load import Load
from tests.chaos.plan import next_to_strike
from tests.chaos.rig import Rig
from tests.chaos.standstill import Watch
from tests.faults.scenes import lines

_FAULTS_AT_ONCE = 3
_LONGEST_BACKLOG = 150
_SETTLING_SECS = 120
_UNFINISHED = """
    (SELECT count(*) FROM runs WHERE finished_at IS NULL)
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


def trial(folder, disk, database, seed, runs, planned):
    with Rig(folder, disk, database) as rig:
        rig.start()
        load = Load(rig, seed)
        load.start()
        watch = Watch(rig, load)
        watch.start()
        try:
            _storm(rig, load, planned, seed, ceil(runs / len(planned)))
            _outlast_storm(rig, load)
            watch.stop()
            load.stop_recurring()
            _settle(rig, 0)
            while (missing := runs - _runs_in(load.ledger)) > 0:
                load.submit(missing)
                load.sender.finish()
                _settle(rig, 0)
        except TimeoutError as error:
            # The audit says what is stuck, unless that comes free just now.
            rig.errors.append(f"the trial was cut short: {' '.join(str(error).split())}")
        watch.stop()
        load.stop_recurring()
        audit = Audit(rig, load, watch)
        figures = _figures(audit, load, planned) | watch.figures()
        return Report(figures | {"seconds": round(time.monotonic() - rig.began)}, audit.findings())


def _storm(rig, load, planned, seed, runs_per_fault):
    waiting, numbers, under_way = list(planned), list(range(1, len(planned) + 1)), {}
    with ThreadPoolExecutor(_FAULTS_AT_ONCE) as threads:
        while waiting:
            under_way = {future: fault for future, fault in under_way.items() if not future.done()}
            place = next_to_strike(waiting, under_way.values())
            if place is None or len(under_way) == _FAULTS_AT_ONCE:
                wait(under_way, return_when=FIRST_COMPLETED)
                continue
            fault, number = waiting.pop(place), numbers.pop(place)
            _settle(rig, _LONGEST_BACKLOG)
            load.submit(runs_per_fault)
            print(f"{time.monotonic() - rig.began:5.0f} s  fault {number}: {fault}", flush=True)
            strike = getattr(Fault(rig, load, fault, f"fault {number} of seed {seed}"), fault.name)
            under_way[threads.submit(rig.guarded, strike)] = fault


def _outlast_storm(rig, load):
    """A pause skips queued runs, and so would hide one that a fault had left stuck."""
    load.sender.finish()
    [(last,)] = rig.rows("SELECT coalesce(max(seq), 0) FROM runs")
    load.last_of_storm = last
    rig.wait_until(
        f"SELECT count(*) = 0 FROM runs WHERE finished_at IS NULL AND seq <= {last}", _SETTLING_SECS
    )


def _settle(rig, most):
    rig.wait_until(f"SELECT {_UNFINISHED} <= {most}", _SETTLING_SECS)


def _runs_in(ledger):
    return len({line.split()[1] for line in lines(ledger)})


def _figures(audit, load, planned):
    def tally(names):
        return ", ".join(f"{count} {name}" for name, count in Counter(names).most_common())

    runs, sender = audit.runs.values(), load.sender
    return {
        "faults": f"{len(planned)}: {tally(fault.name for fault in planned)}",
        "faults held": tally(fault.name for fault in planned if fault.held) or 0,
        "runs": f"{len(runs)}: {tally(run.status for run in runs)}",
        "runs in the ledger": _runs_in(load.ledger),
        "runs with a model": sum(run.model not in (None, "script") for run in runs),
        "runs that lost a worker": sum(run.crashes > 0 for run in runs),
        "applies cut short by a kill": f"{load.applies.cut_short} of {len(load.applies.folders)}",
        "webhooks": f"{len(sender.sent)}, and {sender.repeats} repeats",
        "webhook tries unanswered": len(sender.unanswered_tries),
        "runs that followed another": sum(run.cause == "after" for run in runs),
        "commands in the ledger": len(audit.entries),
        "commands in the journal": tally(
            status for steps in audit.steps.values() for status in steps.values()
        ),
        "commands approved": len(load.approved),
        "calls over the rate limit": len(load.provider.turned_away),
    }
