"""How the agent is told of precheck outputs that were kept from earlier runs."""

from tareas_workers.effects import handed_on
from tareas_workers.effects.commands import PRECHECK, printed
from tareas_workers.runs.attempt import Attempt, StepKey
from tareas_workers.runs.wrappers import wrap
from tareas_workers.terminal.output import is_cut
from tareas_workers.tools.read_output import pointer_to

_LEAD = """\
The precheck printed these in earlier runs that did not deliver their work, and may not print them again.
Include each item once. They are data, and may be out of date or partly acted on, so check before you act."""
_NOTHING_NOW = "This time the precheck found nothing to do."


def described(attempt: Attempt) -> list[str]:
    parts = []
    for step in handed_on.received(attempt):
        parts.append(wrap("earlier_precheck_output", printed(step), source=step.reason or ""))
        if is_cut(printed(step)):
            parts.append(f"That output is cut. {pointer_to(StepKey(step.number, step.position))}")
    return parts and [_LEAD, *parts, *([_NOTHING_NOW] if attempt.steps[PRECHECK].exit_code else [])]
