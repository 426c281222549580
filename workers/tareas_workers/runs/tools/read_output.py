"""`read_output`: reads a part of an output that was cut."""

import re

from tareas.records import Step
from tareas.store import steps
from tareas_workers.runs.attempt import Place
from tareas_workers.runs.tools.built_in import BadCallError, BuiltIn, Use, schema

LONGEST_PART = 16_000


def pointer_to(place: Place) -> str:
    return f'{READ_OUTPUT.name} with step "{place.number}-{place.position}" gives any part of it.'


def _read(use: Use) -> Step:
    attempt, named = use.attempt, re.fullmatch(r"(\d{1,9})(?:[-.](\d{1,9}))?", str(use.arguments.get("step")))
    place = named and Place(int(named[1]), int(named[2] or 1))
    whole = place and attempt.read(lambda tx: steps.whole_output(tx, attempt.run.id, *place))
    if not place or not whole:
        raise BadCallError(
            'step must name an earlier step that has output, such as "2-1". Use terminal to read a file.'
        )
    start = int(use.number("offset") or 0)
    if start >= len(whole):
        raise BadCallError(f"That output has only {len(whole)} characters.")
    end = min(start + min(int(use.number("length") or LONGEST_PART), LONGEST_PART), len(whole))
    text = f"{READ_OUTPUT.name} {place.number}-{place.position}, from offset {start}"
    part = f"Offsets {start} to {end} of {len(whole)}:\n{whole[start:end]}"
    return attempt.record(use.place, "tool", "done", text, part)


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
