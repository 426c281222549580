"""Holds the agent's own account of a run against its journal."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tareas.operations.endings import Ending
from tareas.records import Step, StepStatus
from tareas.text import counted
from tareas_workers.runs.commands import fault_in

_REMARKS: dict[StepStatus, str] = {
    "interrupted": "Interrupted, with unknown outcome",
    "denied": "Denied and not run",
    "refused": "Refused and not run",
    "timeout": "Timed out",
}


def only_errors(acts: Sequence[Step]) -> bool:
    """A status with no message, as from a `grep` that finds nothing, is no error."""
    ran = [step for step in acts if step.status == "done"]
    return any(step.kind == "command" for step in ran) and all(step.exit_code and step.output for step in ran)


def judged(ending: Ending, journal: Sequence[Step], acts: Sequence[Step], asides: Sequence[Step]) -> Ending:
    """`acts` are the steps by which the agent tried to do its work. A slip in one of the `asides`,
    such as a note that is too long, says nothing about that."""
    # Looking something up with a tool does not make up for the commands.
    for tried in ([step for step in acts if step.kind == "command"], acts):
        if ending.status == "succeeded" and tried and not any(s.status in ("done", "timeout") for s in tried):
            what = "command" if tried[-1].kind == "command" else "tool call"
            reason = f"No {what} ran to its end, whatever the agent says. The last {fault_in(tried[-1])}"
            ending = Ending("failed", reason, ending.output)
    if ending.status == "succeeded" and only_errors(acts):
        ending = ending.remarking("Every command exited with an error.")
    notes = [step.text for step in journal if step.kind == "note" and step.status == "done"]
    ending = ending.remarking(*dict.fromkeys(step.reason for step in journal if step.kind == "reply"))
    statuses = Counter(step.status for step in journal if step not in asides)
    counts = (
        f"{words}: {counted(statuses[key], 'step')}." for key, words in _REMARKS.items() if statuses[key]
    )
    return replace(ending.remarking(*counts), note=notes[-1] if notes else None)
