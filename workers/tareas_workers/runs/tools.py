"""The tools that every agent has, as the model sees them."""

from typing import Any

from tareas.operations.alert_policy import MEMORY_LIMIT
from tareas_workers.model import Tool


def _object(required: list[str], **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


TERMINAL = Tool(
    "terminal",
    "Run a shell command, and get its exit status and output. Long output is cut in the middle.",
    _object(
        ["command"],
        command={"type": "string", "description": "The command, for bash."},
        reason={"type": "string", "description": "Why it is needed, for the person who approves it."},
    ),
)
FINISH = Tool(
    "finish",
    "End the run without a plain answer: when there is nothing to report, or when the task failed.",
    _object(
        ["outcome"],
        outcome={"type": "string", "enum": ["nothing_to_report", "failed"]},
        message={"type": "string", "description": "What you checked, or what went wrong."},
    ),
)
REMEMBER = Tool(
    "remember",
    "Replace your note, which later runs of this task are shown. It is saved only if this run succeeds.",
    _object(["note"], note={"type": "string", "description": f"Up to {MEMORY_LIMIT} characters."}),
)
