"""How the `scheduler` tool is described to a model."""

from typing import Any

from tareas.task.definition import FIELDS, Definition
from tareas.task.options import Option

ACTIONS = ("create", "list", "delete", "pause", "resume", "preview", "edit", "run", "runs")
RESETTABLE = [
    name
    for name, field in FIELDS.items()
    if field.agents != "closed" and not Definition.model_fields[name].is_required()
]

_DESCRIPTION = """\
Schedule a prompt for an AI agent to carry out later or repeatedly, and manage such tasks.
Actions and the fields they need:
- create (name, schedule, prompt): store a task.
- list: tasks with their ids, status and next run.
- delete, pause, resume (id).
- edit (id, and only the fields to change). To clear an option or turn it off, name it in reset.
- preview (schedule): when a schedule would run. Stores nothing.
- run (id, input optional): one extra run now.
- runs (id optional): recent runs with their results.
Unless a task is trusted, each of its terminal commands waits for a person's approval.
For a reminder, set model to "script": the prompt is then sent to the person as it is.
Leave out every field that you do not need; the defaults suit most tasks."""

_HELP = {
    "schedule": (
        'Five-field cron ("0 9 * * 1-5") or a phrase: "hourly", "every 15m", "daily at 9am", '
        '"weekdays at 8:30", "monthly on the 1st at 10:00". To run once: "in 2h", "tomorrow at 9am", '
        '"2030-01-31T09:00". Spanish works too: "cada lunes a las 9". "manual" runs only when started.'
    ),
    "prompt": (
        "What to do on each run. It must stand alone: the agent that runs it has a terminal, "
        "but has not seen this conversation and cannot ask questions."
    ),
    "model": '"script" for a reminder, which is always allowed. Or a model of its own:',
    "trusted": "Ask that its commands run without approval. A person has to agree first. Default false.",
    "timezone": 'IANA zone of the schedule, such as "Europe/Madrid". Default: the service\'s zone.',
}
_NEEDS_RULE = "Refused unless the service's config allows it."
_CONDITIONS = {"open": "", "capped": "", "forced": "", "proposed": "A person has to agree first."}


def _property(option: Option, schema: dict[str, Any]) -> dict[str, Any]:
    """One plain type and a description: providers disagree about every richer keyword."""
    sentences = [_HELP.get(option.name, option.description), option.kind.example]
    sentences.append(_CONDITIONS.get(option.agents, _NEEDS_RULE))
    shape = schema.get("anyOf", [schema])[0]
    kept = {key: shape[key] for key in ("type", "enum") if key in shape}
    items = {"items": {"type": "string"}} if kept["type"] == "array" else {}
    return kept | items | {"description": " ".join(filter(None, sentences))}


def _task_properties() -> dict[str, Any]:
    schemas = Definition.model_json_schema()["properties"]
    return {
        name: _property(field, schemas[name]) for name, field in FIELDS.items() if field.agents != "closed"
    }


TOOL_SCHEMA: dict[str, Any] = {
    "name": "scheduler",
    "description": _DESCRIPTION,
    "parameters": {
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": list(ACTIONS), "description": "What to do."},
            "id": {"type": "string", "description": "The task's id, as create or list returned it."},
            **_task_properties(),
            "input": {
                "type": "string",
                "description": "For run: data for that run, which makes it untrusted.",
            },
            "reset": {
                "type": "array",
                "items": {"type": "string"},
                "description": 'For edit: options to put back to their defaults, such as ["jitter"]. '
                "An empty value or 0 leaves an option as it is.",
            },
            "cursor": {"type": "string", "description": "For list and runs: next_cursor of the last reply."},
            "limit": {"type": "integer", "description": "For list and runs: items in a reply, up to 100."},
        },
        "required": ["action"],
    },
}
