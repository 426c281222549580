"""Adds to the scheduling agent's answer when the tasks that it touched will run."""

import json
from contextlib import suppress
from dataclasses import replace

from tareas.operations.runs.endings import Ending
from tareas.records import Step


def with_next_runs(ending: Ending, journal: list[Step]) -> Ending:
    # Taken from the tool's own answers, since a model can get a time wrong.
    facts = dict.fromkeys(filter(None, map(_next_run, journal)))
    return replace(ending, output="\n\n".join(filter(None, [ending.output, "\n".join(facts)])) or None)


def _next_run(step: Step) -> str | None:
    with suppress(ValueError, KeyError, IndexError, TypeError):
        said = json.loads(step.output or "") if step.permit else None
        return f"\N{ALARM CLOCK} {said['task']['name']}: {said['next_runs_local'][0]}" if said else None
    return None
