"""The guard as a program, for a folder that only another mount namespace shows.

It reads `env` and `folders` as JSON, of which the last is the working folder, and prints the environment.
"""

import json
import sys
from pathlib import Path

from tareas_workers.errors import TerminalError
from tareas_workers.git_guard.guard import outside_environment

asked = json.load(sys.stdin)
try:
    checked = [outside_environment(asked["env"], Path(folder)) for folder in asked["folders"]]
except TerminalError as error:
    sys.exit(str(error))
json.dump(checked[-1], sys.stdout)
