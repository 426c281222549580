"""What can be done with tasks."""

# ruff: noqa: F401
# mypy: implicit-reexport
from tareas.operations.tasks.editing import add, create, edit
from tareas.operations.tasks.finding import Summary, exists, find, get, id_in_history, lock, summary
from tareas.operations.tasks.lifecycle import delete, pause, resume
from tareas.operations.tasks.removed import undelete
from tareas.operations.tasks.searching import listing, overview
