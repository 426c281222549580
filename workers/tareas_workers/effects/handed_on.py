"""Gives a run what its precheck printed in earlier runs that left the work undone."""

from tareas.operations.runs import kept_outputs
from tareas.records import Step
from tareas.store.engine.database import Transaction
from tareas.store.runs import steps
from tareas.store.runs.snapshots import Comparison
from tareas_workers.effects.commands import PRECHECK
from tareas_workers.runs.attempt import Attempt, StepKey


def receive(attempt: Attempt) -> bool:
    """Whether the run has any. One that has begun its work gets no more."""
    may_take = not attempt.run.recheck and [*attempt.steps] == [PRECHECK]
    if may_take and attempt.read(lambda tx: kept_outputs.on_offer(tx, attempt.run)):
        for step in attempt.write(lambda tx, _, run: kept_outputs.hand_on(tx, run)):
            attempt.steps[StepKey(step.number, step.position)] = step
    return bool(received(attempt))


def received(attempt: Attempt) -> list[Step]:
    return [*filter(kept_outputs.is_handed_on, attempt.steps.values())]


def added_to(attempt: Attempt, found: Comparison | None) -> Comparison:
    """Lines that only the earlier outputs have are new too. `found` is None if the precheck found nothing."""

    def lines(tx: Transaction, step: Step) -> list[str]:
        return (steps.whole_output(tx, attempt.run.id, step.number, step.position) or "").splitlines()

    def only_earlier(tx: Transaction) -> str:
        known = set[str]()
        if found:
            gone = (line[1:] for line in found.changes.splitlines() if line.startswith("-"))
            known = {*lines(tx, attempt.steps[PRECHECK]), *gone}
        earlier = dict.fromkeys(line for step in received(attempt) for line in lines(tx, step))
        return "".join(f"+{line}\n" for line in earlier if line not in known)

    if not (extra := attempt.read(only_earlier)):
        return found or Comparison("unchanged")
    is_first = found and found.verdict == "first"
    return Comparison("first" if is_first else "changed", extra + (found.changes if found else ""))
