"""What `log --full` shows of a request, besides the preamble and the steps' own outputs."""

import json
from collections.abc import Iterator, Mapping

from tareas.records import Step
from tareas.text import clip
from tareas_workers.model import ModelCall
from tareas_workers.runs.attempt import StepKey

# They are stored with every run, and an MCP server can offer hundreds.
_LONGEST_TOOLS = 32_000


def new_in(request: ModelCall, steps: Mapping[StepKey, Step]) -> Iterator[tuple[str, str]]:
    """A label and a text for each part that the request before this one did not have."""
    if not request.turns:
        tools = (f"{t.name}: {t.description}\n  {json.dumps(t.parameters)}" for t in request.tools)
        yield "Tools", clip("\n".join(tools), _LONGEST_TOOLS)
        return
    turn = request.turns[-1]
    for position, result in enumerate(turn.results, 1):
        step = steps.get(StepKey(len(request.turns), position))
        if added := result.removesuffix(((step and step.output) or "").strip()).strip():
            yield f"With the result of call {position}", added
    if turn.remark:
        yield "Remark", turn.remark
