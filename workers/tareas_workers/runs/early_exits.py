"""The ways in which an attempt stops short of the run's natural end."""

from tareas.operations.alert_policy import Cause
from tareas.operations.endings import Ending


class Ended(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


def failed(reason: str, output: str | None = None, cause: Cause | None = None) -> Ended:
    return Ended(Ending("failed", reason, output or None, cause=cause))


class Parked(Exception):
    """The run now waits for approval."""


class Postponed(Exception):
    """The run goes back in the queue. With a delay, that is a retry."""

    def __init__(self, reason: str, delay_secs: float | None = None) -> None:
        self.reason, self.delay_secs = reason, delay_secs
