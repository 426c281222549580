"""The states of tasks and runs, in words and colours."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tareas.records import Task

_STYLES = {"succeeded": "green", "failed": "red", "waiting": "yellow", "running": "cyan", "queued": "cyan"}


def run_style(status: str) -> str:
    return _STYLES.get(status, "dim")


def task_state(task: "Task") -> tuple[str, str]:
    """The words, and their style. A task that needs a person says so in place of "active"."""
    if task.removed_at:
        return task.status, "dim"
    labels = [trouble.label for trouble in task.troubles]
    kinds = {trouble.kind for trouble in task.troubles}
    paused = task.status == "paused" and "paused_by_failures" not in kinds
    words = ", ".join([*["paused"] * paused, *["ended"] * task.ended, *labels])
    return words or "active", "red" if kinds - {"blocked"} else "yellow" if words else "green"
