"""`finish`: ends a run without a plain answer."""

from dataclasses import replace
from typing import Any

from tareas.operations.endings import Ending
from tareas.records import Step
from tareas_workers.model import Reply
from tareas_workers.runs.tools.built_in import BadCallError, BuiltIn, Use, schema
from tareas_workers.runs.tools.remember import REMEMBER, note_in


def verdict_in(reply: Reply, *, last_call: bool) -> Ending | None:
    """The ending that a reply asks for, unless it also asks for something whose result it has not seen."""
    calls = [call for call in reply.calls if call.tool != REMEMBER.name]
    if len(calls) != 1 or calls[0].tool != FINISH.name:
        return None
    if any(call.tool == REMEMBER.name and note_in(call.arguments) is None for call in reply.calls):
        return None
    arguments = calls[0].arguments or {}
    outcome, message = arguments.get("outcome"), str(arguments.get("message") or reply.text).strip() or None
    if outcome == "nothing_to_report":
        return Ending("succeeded", "Nothing to report.", message, quiet=True)
    if outcome == "failed" and not last_call:
        return Ending("failed", f"The agent reported a failure: {message or 'it gave no reason.'}")
    if outcome == "done" and last_call and message:
        return Ending("succeeded", output=message)
    return None


def _refuse(_: Use) -> Step:
    """A call that is in order ends the run, and never gets here."""
    raise BadCallError(
        "outcome must be nothing_to_report or failed, and finish must come in a reply of its own. "
        "To succeed, write your answer and call no tool."
    )


def _schema(outcomes: list[str], message: str) -> dict[str, Any]:
    return schema(
        ["outcome"],
        outcome={"type": "string", "enum": outcomes},
        message={"type": "string", "description": message},
    )


FINISH = BuiltIn(
    "finish",
    "End the run without an answer: when there is nothing to report, or when the task failed.",
    _schema(["nothing_to_report", "failed"], "What you checked, or what went wrong."),
    _refuse,
)
CONFIRMING_FINISH = replace(
    FINISH, description="Say how the task ended.", parameters=_schema(["failed", "done"], "Why.")
)
LAST_FINISH = replace(
    FINISH,
    description="End the run with the task complete. Do not call it if any work is left.",
    parameters=_schema(["done", "nothing_to_report"], "Your answer."),
)
