"""`finish`: ends a run without a plain answer."""

from typing import Any

from tareas.operations.runs.endings import Ending
from tareas.records import Step
from tareas_workers.model import Reply
from tareas_workers.tools.built_in import BadCallError, BuiltIn, Use, schema
from tareas_workers.tools.remember import REMEMBER, note_in


def _arguments_in(reply: Reply) -> dict[str, Any]:
    """The arguments of the reply's `finish` call.

    Empty if the reply makes other calls, whose results it has not seen.
    """
    calls = [call for call in reply.calls if call.tool != REMEMBER.name]
    if len(calls) != 1 or calls[0].tool != FINISH.name:
        return {}
    if any(call.tool == REMEMBER.name and note_in(call.arguments) is None for call in reply.calls):
        return {}
    return calls[0].arguments or {}


def outcome_in(reply: Reply) -> object:
    return _arguments_in(reply).get("outcome")


def verdict_in(reply: Reply, *, last_call: bool) -> Ending | None:
    """The ending that a reply asks for."""
    arguments = _arguments_in(reply)
    outcome, message = arguments.get("outcome"), str(arguments.get("message") or reply.text).strip() or None
    if outcome == "nothing_to_report":
        return Ending("succeeded", "Nothing to report.", message, quiet=True)
    if outcome == "failed" and not last_call:
        return Ending(
            "failed", f"The agent reported a failure: {message or 'it gave no reason.'}", cause="agent"
        )
    if outcome == "done" and message:
        return Ending("succeeded", output=message)
    return None


def _refuse(_: Use) -> Step:
    """A call that is in order ends the run, and never gets here."""
    raise BadCallError(
        "outcome must be nothing_to_report or failed, and finish must come in a reply of its own. "
        "To succeed, write your answer and call no tool."
    )


# The same in every request of a run: providers cache a conversation, and sign its thinking, with its tools.
FINISH = BuiltIn(
    "finish",
    "End the run: when the task failed, or when there is nothing to report. Use done only when told to.",
    schema(
        ["outcome"],
        outcome={"type": "string", "enum": ["nothing_to_report", "failed", "done"]},
        message={"type": "string", "description": "What went wrong, what you checked, or your answer."},
    ),
    _refuse,
)
