"""Runs one shell command: bounded in time and output, and never outliving its worker."""

from tareas_workers.terminal.command import Result, run
from tareas_workers.terminal.lease import LocalLease
from tareas_workers.terminal.variables import environment
from tareas_workers.terminal.watchdog import clock

__all__ = ["LocalLease", "Result", "clock", "environment", "run"]
