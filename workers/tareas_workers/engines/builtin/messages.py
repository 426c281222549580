"""A run that answers a person's message. The task's precheck and verify are not for it."""

import json
from contextlib import suppress
from dataclasses import replace

from tareas.operations.runs.endings import Ending
from tareas.records import Step
from tareas.task.fields import SCRIPT_MODEL
from tareas_workers.effects.commands import Commands
from tareas_workers.engines.builtin import agent
from tareas_workers.runs.attempt import Attempt
from tareas_workers.runs.early_exits import failed


def answer(attempt: Attempt, commands: Commands) -> Ending:
    if attempt.run.model == SCRIPT_MODEL:
        raise failed("There is no model to answer with. Set TAREAS_MODEL or [agent] model.")
    ending, _ = agent.converse(attempt, commands, None)
    if not attempt.run.scheduling:
        return ending
    # Taken from the tool's own answers, since a model can get a time wrong.
    facts = dict.fromkeys(filter(None, (_next_run(attempt.steps[place]) for place in sorted(attempt.steps))))
    return replace(ending, output="\n\n".join(filter(None, [ending.output, "\n".join(facts)])) or None)


def _next_run(step: Step) -> str | None:
    with suppress(ValueError, KeyError, IndexError, TypeError):
        said = json.loads(step.output or "") if step.permit else None
        return f"\N{ALARM CLOCK} {said['task']['name']}: {said['next_runs_local'][0]}" if said else None
    return None
