"""`read_output`: reads a part of an output, or of the run's input, that was cut."""

import re

from tareas.records import Step
from tareas.store.runs import steps
from tareas_workers.runs.attempt import StepKey
from tareas_workers.tools.built_in import BadCallError, BuiltIn, Use, schema

LONGEST_PART = 16_000


def pointer_to(source: StepKey | str) -> str:
    return f'{READ_OUTPUT.name} with step "{_name_of(source)}" gives any part of it.'


def _name_of(source: StepKey | str) -> str:
    return source if isinstance(source, str) else f"{source.number}-{source.position}"


def _find(use: Use) -> tuple[StepKey | str, str | None]:
    attempt, name = use.attempt, str(use.arguments.get("step"))
    if named := re.fullmatch(r"(\d{1,9})(?:[-.](\d{1,9}))?", name):
        place = StepKey(int(named[1]), int(named[2] or 1))
        return place, attempt.read(lambda tx: steps.whole_output(tx, attempt.run.id, *place))
    return name, use.commands.given.for_model().get(name)


def _read(use: Use) -> Step:
    source, whole = _find(use)
    if not whole:
        raise BadCallError(
            'step must name an earlier step that has output, such as "2-1". Use terminal to read a file.'
        )
    start = int(use.number("offset") or 0)
    if start >= len(whole):
        raise BadCallError(f"That output has only {len(whole)} characters.")
    end = min(start + min(int(use.number("length") or LONGEST_PART), LONGEST_PART), len(whole))
    text = f"{READ_OUTPUT.name} {_name_of(source)}, from offset {start}"
    part = f"Offsets {start} to {end} of {len(whole)}:\n{whole[start:end]}"
    return use.attempt.record(use.place, "tool", "done", text, part)


READ_OUTPUT = BuiltIn(
    "read_output",
    "Read a part of an earlier output that was cut. It does not read files.",
    schema(
        ["step"],
        step={"type": "string", "description": "As given where the output was cut."},
        offset={"type": "integer", "description": "The first character, counted from 0."},
        length={"type": "integer", "description": f"Up to {LONGEST_PART} characters."},
    ),
    _read,
)
