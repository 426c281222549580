"""Runs AI-agent prompts on a schedule, with approvals.

The names here are the Python interface. Everything in a submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tareas.errors import ConflictError, InputError, NotFoundError, ScheduleError, TareasError
from tareas.schedules import preview

if TYPE_CHECKING:
    from tareas.agents.tool_schema import TOOL_SCHEMA
    from tareas.api import Scheduler
    from tareas.records import Approval, Grant, Run, Task

__all__ = [
    "TOOL_SCHEMA",
    "Approval",
    "ConflictError",
    "Grant",
    "InputError",
    "NotFoundError",
    "Run",
    "ScheduleError",
    "Scheduler",
    "TareasError",
    "Task",
    "preview",
]

# Loaded on first use, so that `preview` and `tareas --help` do not wait for SQLAlchemy.
_LAZY = {"Scheduler": "api", "TOOL_SCHEMA": "agents.tool_schema"} | dict.fromkeys(
    ("Approval", "Grant", "Run", "Task"), "records"
)


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'tareas' has no attribute {name!r}")
    return getattr(import_module(f"tareas.{_LAZY[name]}"), name)
