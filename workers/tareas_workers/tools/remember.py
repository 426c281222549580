"""`remember`: keeps a note for the task's later runs."""

from typing import Any

from tareas.operations.notices.alert_policy import MEMORY_LIMIT
from tareas.records import Step
from tareas.store.tasks.tasks import HIDDEN
from tareas_workers.runs.attempt import Attempt
from tareas_workers.tools.built_in import BadCallError, BuiltIn, Use, schema


def note_in(arguments: dict[str, Any] | None) -> str | None:
    note = (arguments or {}).get("note")
    return note if isinstance(note, str) and len(note) <= MEMORY_LIMIT else None


def may_remember(attempt: Attempt) -> bool:
    """A reply may only if all of its conversation is an admin's, and its note would then be kept."""
    run = attempt.run
    is_kept = (run.from_webhook or not run.lost_trust) and attempt.task.source != HIDDEN
    return not run.message or (run.vouched and is_kept)


def _record(use: Use) -> Step:
    if (note := note_in(use.arguments)) is None:
        raise BadCallError(f"note must be text of up to {MEMORY_LIMIT} characters.")
    return use.attempt.record(use.place, "note", "done", note, "")


REMEMBER = BuiltIn(
    "remember",
    "Leave a note for later runs of this task, if they need one. It replaces the last, if this run succeeds, "
    "so keep any wishes of the owner that the last one holds.",
    schema(["note"], note={"type": "string", "description": f"Up to {MEMORY_LIMIT} characters."}),
    _record,
)
