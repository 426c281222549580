"""An engine takes a run from its prompt to its ending, through the gate."""

from collections.abc import Sequence
from importlib import import_module

from tareas.operations.runs.endings import Ending
from tareas.task.engines import engine_of
from tareas_workers.effects.commands import Commands
from tareas_workers.runs.attempt import Attempt, StepKey


def run(
    attempt: Attempt, commands: Commands, precheck: str | None, objections: Sequence[str] = ()
) -> tuple[Ending, StepKey]:
    """The ending, and the key of the last step. Each call starts from the top and replays the journal.

    `objections` are a person's reasons for sending back earlier successes: it goes on past one for each.
    """
    engine = import_module(f"{__name__}.{engine_of(attempt.run.model).module}")
    return engine.run(attempt, commands, precheck, objections)  # type: ignore[no-any-return]
