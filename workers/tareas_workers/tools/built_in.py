"""What a built-in tool is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tareas.records import Step
from tareas_workers.effects.commands import Commands
from tareas_workers.effects.gate import Proposal
from tareas_workers.model import Tool
from tareas_workers.runs.attempt import Attempt, StepKey


class BadCallError(Exception):
    """Goes back to the model, which can try again."""


@dataclass(frozen=True)
class Use:
    """One call of a tool."""

    attempt: Attempt
    commands: Commands
    place: StepKey
    arguments: dict[str, Any]
    later: Sequence[Proposal] = ()
    """What the reply's other calls will put to the gate."""

    def switch(self, name: str) -> bool:
        """Small models put it in quotes."""
        return str(self.arguments.get(name)).lower() == "true"

    def number(self, name: str, *, least: float = 0) -> float | None:
        """Small models put numbers in quotes."""
        if (value := self.arguments.get(name)) in (None, ""):
            return None
        try:
            number = float(str(value))
        except ValueError:
            number = -1
        if not least <= number < 10**12:
            raise BadCallError(f"{name} must be a number, {least:g} or more.")
        return number


@dataclass(frozen=True)
class BuiltIn(Tool):
    handle: Callable[[Use], Step]
    """Journals the call's step. Anything with an effect passes the gate first."""
    optional: bool = False
    """A task has it only by naming it in `tools`."""
    acts: bool = False
    """It does the task's work, so a run in which every such call was stopped has failed."""
    propose: Callable[[Use], Proposal] | None = None
    """What `handle` will put to the gate, so that a reply's requests can be made at once."""
    group: str | None = None
    """What `tools` calls it, together with others, in place of its own name."""


def schema(required: list[str], **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}
