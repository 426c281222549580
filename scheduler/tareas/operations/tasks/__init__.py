"""What can be done with tasks."""

from tareas.operations.tasks.editing import add, create, edit
from tareas.operations.tasks.finding import Summary, exists, find, get, id_in_history, lock, summary
from tareas.operations.tasks.lifecycle import delete, pause, resume
from tareas.operations.tasks.removed import undelete
from tareas.operations.tasks.searching import listing, overview

__all__ = [
    "Summary",
    "add",
    "create",
    "delete",
    "edit",
    "exists",
    "find",
    "get",
    "id_in_history",
    "listing",
    "lock",
    "overview",
    "pause",
    "resume",
    "summary",
    "undelete",
]
