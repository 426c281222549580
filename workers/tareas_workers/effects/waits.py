"""Slots that a person's answer, or the wait for one, keeps from doing their work. They are no failures."""

from itertools import dropwhile

from tareas.operations.approvals import rechecks
from tareas.operations.runs.endings import Ending
from tareas.rules.programs import only_reads
from tareas.store.approvals import approvals
from tareas_workers.runs.attempt import Attempt
from tareas_workers.runs.early_exits import Ended

_MAY_USE_UP = (
    "Its precheck was not run again, since it printed something and may mark what it prints as seen. "
    "One that prints nothing is run again."
)


def skip_unless_worth_checking(attempt: Attempt) -> None:
    if not (waiting := attempt.read(lambda tx: rechecks.waiting_on_same_finding(tx, attempt.run))):
        raise Ended(Ending("skipped"))
    if attempt.read(lambda tx: any(rechecks.holds_items(tx, run) for run in waiting)):
        raise Ended(Ending("skipped", _MAY_USE_UP))


def excused(attempt: Attempt, ending: Ending) -> Ending:
    """Counted as failures, they would alert, start followers and at last pause the task."""
    if attempt.run.recheck and ending.cause != "precheck":
        lead = Ending("skipped", "Overlap: an earlier run was waiting for approval.", ending.output)
        return lead.remarking(ending.reason)
    if ending.status == "failed" and not attempt.run.manual and _met_lasting_denial(attempt):
        lead = Ending("skipped", "It needs something that is denied for now.", ending.output)
        return lead.remarking(ending.reason)
    return ending


def _met_lasting_denial(attempt: Attempt) -> bool:
    """Whether it met one, and only read things from there on. Any other failure is news."""
    in_order = (attempt.steps[key] for key in sorted(attempt.steps))
    if not (rest := list(dropwhile(lambda step: step.status != "denied", in_order))):
        return False
    denied, *later = rest
    asked = attempt.read(lambda tx: approvals.at(tx, attempt.run.id, denied.number, denied.position))
    went_on = any(step.permit and not only_reads(step.text) for step in later)
    return not (went_on or (asked and asked.status == "denied"))
