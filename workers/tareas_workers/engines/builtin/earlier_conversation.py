"""The earlier conversation that a person is replying to, written out for the model."""

from tareas.records import Step
from tareas.store.engine.database import Transaction
from tareas.store.runs import runs, steps
from tareas.store.runs.runs import StoredRun
from tareas.text import clip

_MOST_RUNS = 20
_LONGEST = 60_000
_LONGEST_OUTPUT = 8000


def before(tx: Transaction, run: StoredRun) -> str:
    """As text, and not as turns, because the model and its tools may have changed since."""
    told: list[str] = []
    while len(told) < _MOST_RUNS and (earlier := runs.get(tx, run.reply_to or "")):
        run = earlier
        opening = f"{run.sender} wrote: {run.message}" if run.message else f"The task was: {run.prompt}"
        ending = [
            run.reason and f"The run {run.status}: {run.reason}",
            run.output and f"Its result: {run.output}",
        ]
        lines = [opening, *(_told(step, run) for step in steps.of_run(tx, run.id)), *ending]
        told.append("\n".join(filter(None, lines)))
    return clip("\n\n".join(reversed(told)), _LONGEST)


def _told(step: Step, run: StoredRun) -> str:
    if step.kind == "reply":
        return f"You said: {step.text}" if step.text.strip() not in ("", run.output) else ""
    outcome = step.status if step.exit_code is None else f"exit status {step.exit_code}"
    return f"Your {step.kind} ({outcome}): {step.text}\n{clip(step.output or '', _LONGEST_OUTPUT)}".rstrip()
