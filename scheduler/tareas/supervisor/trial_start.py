"""Exits with the cause if `tareas up` could not start. It refuses nothing that `up` would accept.

An older `up` runs this module by its name before it restarts, so the name must not change.
"""

import sys
from datetime import UTC, datetime
from importlib import import_module

from tareas.config import load_settings
from tareas.config.live import summary_of
from tareas.config.tasks import read_tasks
from tareas.errors import ConfigError

if __name__ == "__main__":
    for module in ("tareas.cli.commands.serve", "tareas.supervisor.up"):
        import_module(module)
    try:
        read_tasks(load_settings(), datetime.now(UTC), at_start=True)
    except ConfigError as error:
        sys.exit(summary_of(error))
