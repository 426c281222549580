"""A run with its whole outputs, and with all that its model was given."""

import json
from collections.abc import Iterator

from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.operations.runs import runs
from tareas.records import Given, Transcript
from tareas.store.runs import steps

_OPENING = {"instructions": "Instructions", "background": "With the prompt"}


def transcript(ctx: Context, reference: str, *, full: bool) -> Transcript:
    run = runs.transcript(ctx, reference)
    if not full:
        return run
    ctx.require(Permission.SEE_ALL_RESULTS)
    with ctx.db.read() as tx:
        whole, replies = steps.whole_outputs(tx, run.id), steps.replies(tx, run.id)
    journal = [
        s.model_copy(update={"output": whole.get((s.number, s.position), s.output)}) for s in run.steps
    ]
    given = [each for number in sorted(replies) for each in _given_for(number, replies[number])]
    return run.model_copy(update={"steps": journal, "given": given})


def _given_for(number: int, reply: str) -> Iterator[Given]:
    """Every engine keeps these two keys in its journalled replies. The rest is its own."""
    stored = json.loads(reply)
    opening = stored.get("opening") or {}
    texts = [(label, opening.get(key)) for key, label in _OPENING.items()]
    for label, text in [*texts, *stored.get("given", ())]:
        if text:
            yield Given(number=number, label=label, text=text)
