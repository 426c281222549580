"""The errors that Tareas raises on purpose. Each message is one a person can act on."""


class TareasError(Exception):
    """An operation could not be done."""


class InputError(TareasError, ValueError):
    """What the caller sent is wrong; nothing was stored."""


class ScheduleError(InputError):
    """A schedule, duration or time zone cannot be understood."""


class ConfigError(InputError):
    """The config file or the environment has faults, the first hundred of which are listed."""

    def __init__(self, faults: list[str]) -> None:
        if len(faults) > 101:
            faults = [*faults[:100], f"And {len(faults) - 100:,} more."]
        super().__init__("\n".join(faults))
        self.faults = faults


class ForbiddenError(InputError):
    """An agent asked for something that is for people to decide."""


class ConfigTaskError(InputError):
    """The task belongs to the config file, and is edited or removed there."""


class NotFoundError(InputError):
    """Nothing has that id or name."""


class ConflictError(TareasError):
    """The request is well formed, but the present state rules it out."""


class UnavailableError(TareasError):
    """The database or the broker cannot be reached."""


class StatementError(UnavailableError):
    """The database works, but refused one statement, as it does after too long a wait for a locked row."""
