"""The built-in tools, one a file."""

from tareas_workers.tools.ask import ASK
from tareas_workers.tools.attach import ATTACH
from tareas_workers.tools.edit_file import EDIT_FILE, WRITE_FILE
from tareas_workers.tools.fetch import FETCH
from tareas_workers.tools.finish import FINISH
from tareas_workers.tools.load_skill import LOAD_SKILL
from tareas_workers.tools.read_file import READ_FILE
from tareas_workers.tools.read_output import READ_OUTPUT
from tareas_workers.tools.remember import REMEMBER
from tareas_workers.tools.scheduler import SCHEDULER
from tareas_workers.tools.terminal import TERMINAL

BUILT_IN = (
    *(TERMINAL, FINISH, REMEMBER, READ_OUTPUT, SCHEDULER, FETCH, ASK, ATTACH, LOAD_SKILL),
    *(READ_FILE, WRITE_FILE, EDIT_FILE),
)

__all__ = ["BUILT_IN", "FINISH", "LOAD_SKILL", "READ_OUTPUT", "REMEMBER", "SCHEDULER", "TERMINAL"]
