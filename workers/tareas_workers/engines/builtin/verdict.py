"""Checks what the agent says about a run against the run's journal."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from tareas.operations.runs.endings import Ending
from tareas.operations.runs.reports import NOTHING_RUN, ran_nothing
from tareas.records import Step, StepStatus
from tareas.rules.programs import only_reads
from tareas.text import counted
from tareas_workers.effects.commands import fault_in

_REMARKS: dict[StepStatus, str] = {
    "interrupted": "Interrupted, with unknown outcome",
    "denied": "Denied and not run",
    "refused": "Refused and not run",
    "timeout": "Timed out",
}


def only_errors(tries: Sequence[Step]) -> bool:
    """Status 1 with no message, as from a `grep` that finds nothing, is no error by itself."""
    worked = any(step.status == "done" and not step.exit_code for step in tries)
    return not worked and any(step.exit_code != 1 or step.output or step.kind == "tool" for step in tries)


def stopped_step(acts: Sequence[Step]) -> Step | None:
    """The step that fails the run by not having run, if any.

    A tool call that worked does not make up for a command, nor a command that only reads for one that acts.
    """
    tried = [step for step in acts if step.kind in ("command", "edit")] or acts
    acting = [step for step in tried if not only_reads(step.text)]
    for steps in (acting, tried, acts):
        since_one_ran = takewhile(lambda step: step.status != "done", reversed(steps))
        if denied := next((step for step in since_one_ran if step.status == "denied"), None):
            return denied
    # Timeouts alone do not fail the run: that a command hangs may be what the agent was asked to find out.
    ran = any(step.status == "done" for step in tried) or all(step.status == "timeout" for step in tried)
    return None if ran else next(step for step in reversed(tried) if step.status != "timeout")


def judged(ending: Ending, journal: Sequence[Step], acts: Sequence[Step], tries: Sequence[Step]) -> Ending:
    """Correct the agent's ending by the journal, and add remarks.

    `tries` are all of its calls except `remember` and `finish`. `acts` are those of them that do the work.
    """
    if ending.status == "succeeded" and (last := stopped_step(acts)):
        what = last.kind if last.kind in ("command", "edit") else "tool call"
        reason = f"The work was not done, whatever the agent says. Its last {what} {fault_in(last)}"
        ending = Ending("failed", reason, ending.output)
    if ending.status == "succeeded" and ran_nothing(journal):
        ending = ending.remarking(NOTHING_RUN)
    if ending.status == "succeeded" and only_errors(tries) and any(step.exit_code for step in tries):
        ending = ending.remarking("Every command or call ended in an error.")
    notes = [step.text for step in journal if step.kind == "note" and step.status == "done"]
    ending = ending.remarking(*dict.fromkeys(step.reason for step in journal if step.kind == "reply"))
    statuses = Counter(step.status for step in tries)
    counts = (
        f"{words}: {counted(statuses[key], 'step')}." for key, words in _REMARKS.items() if statuses[key]
    )
    return replace(ending.remarking(*counts), note=notes[-1] if notes else None)
