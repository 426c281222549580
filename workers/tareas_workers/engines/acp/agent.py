"""The built-in agent's loop, with an outside agent where the model would be.

Each of its tool calls is one reply of the journal, so the gate, the limits and the checks on a success are
the same for both.
"""

from collections.abc import Sequence
from contextlib import closing

from tareas.operations.runs.endings import Ending
from tareas_workers.effects.commands import Commands
from tareas_workers.engines.acp.session import Session
from tareas_workers.engines.builtin import agent
from tareas_workers.runs.attempt import Attempt, StepKey


def run(
    attempt: Attempt, commands: Commands, precheck: str | None, objections: Sequence[str]
) -> tuple[Ending, StepKey]:
    with closing(Session(attempt, commands.workspace)) as session:
        return agent.run(attempt, commands, precheck, objections, session.next_reply)
