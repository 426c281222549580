"""Runs one shell command: bounded in time and output, and never outliving its worker."""

from tareas_workers.terminal.command import Result, run
from tareas_workers.terminal.errors import TerminalError
from tareas_workers.terminal.git_guard import outside_environment, protected
from tareas_workers.terminal.lease import LocalLease
from tareas_workers.terminal.sandbox import Sandbox, check_sandbox
from tareas_workers.terminal.variables import environment
from tareas_workers.terminal.watchdog import clock

__all__ = [
    "LocalLease",
    "Result",
    "Sandbox",
    "TerminalError",
    "check_sandbox",
    "clock",
    "environment",
    "outside_environment",
    "protected",
    "run",
]
