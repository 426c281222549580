"""The ways in which an attempt stops short of the run's natural end."""

from dataclasses import dataclass

from tareas.operations.notices.alert_policy import Cause
from tareas.operations.runs.endings import Ending


class Ended(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


def failed(reason: str, output: str | None = None, cause: Cause | None = None) -> Ended:
    return Ended(Ending("failed", reason, output or None, cause=cause))


class Parked(Exception):
    """The run now waits for approval."""


@dataclass
class Postponed(Exception):
    """The run goes back in the queue, after a delay or through a wait queue."""

    reason: str
    delay_secs: float = 0
    wait_queue: str | None = None
    after_failure: bool = False
    is_work: bool = True
    """The delay counts against the timeout."""
