"""The error of the terminal, the sandbox and the git guard."""

from tareas.errors import TareasError


class TerminalError(TareasError):
    """The command could not be started, so none of it ran."""
