"""The terminal's one error."""

from tareas.errors import TareasError


class TerminalError(TareasError):
    """The command could not be started, so none of it ran."""
