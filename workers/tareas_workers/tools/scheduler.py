"""`scheduler`: lets a run manage tasks, as an agent."""

import json

from tareas.agents import tool
from tareas.agents.tool_schema import ACTIONS, TOOL_SCHEMA
from tareas.operations.approvals.permits import Action
from tareas.records import Step
from tareas.text import clip
from tareas_workers.effects import gate
from tareas_workers.tools.built_in import BuiltIn, Use
from tareas_workers.tools.mcp_tools import RESULT_LIMIT

_CHANGES = {*ACTIONS} - {"list", "runs", "preview"}
_NOT_IN_A_TRIAL = "Not carried out, since this run is a trial and changes no task. Go on without it."


def _call(use: Use) -> Step:
    attempt, mask = use.attempt, use.commands.mask
    text = f"scheduler {json.dumps(use.arguments, ensure_ascii=False, sort_keys=True)}"
    step = gate.admit(
        attempt, gate.Proposal(use.place, "tool", Action("tool", text, allowed_by_config=True)), mask
    )
    if step.status != "started":
        return step
    if attempt.run.trial and str(use.arguments.get("action")).strip().lower() in _CHANGES:
        return attempt.close(step, "done", _NOT_IN_A_TRIAL)
    answer = tool.call(attempt.ctx.acting_as(gate.actor_of(attempt.run)), use.arguments)
    output = clip(mask(json.dumps(answer, ensure_ascii=False)), 2 * RESULT_LIMIT)
    return attempt.close(step, "done", output, None if answer["ok"] else 1)


SCHEDULER = BuiltIn(
    TOOL_SCHEMA["name"],
    TOOL_SCHEMA["description"],
    TOOL_SCHEMA["parameters"],
    _call,
    optional=True,
    acts=True,
)
