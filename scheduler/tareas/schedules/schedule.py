"""What every kind of schedule can answer."""

from abc import ABC, abstractmethod
from datetime import datetime, timedelta

from tareas.errors import ScheduleError


class PastError(ScheduleError):
    """The schedule names a single time, and that time has gone by."""


class Schedule(ABC):
    """A set of instants, called slots. Instants go in zone-aware and come out in UTC."""

    once: bool = False
    # Remarks on the text that was parsed; the stored form does not keep them.
    warnings: tuple[str, ...] = ()

    @property
    def cron(self) -> str | None:
        """The one cron expression that says the same, if there is one."""
        return None

    @property
    @abstractmethod
    def description(self) -> str:
        """The schedule in English words."""

    @abstractmethod
    def next_after(self, instant: datetime) -> datetime | None:
        """The first slot strictly after `instant`."""

    @abstractmethod
    def last_until(self, instant: datetime) -> datetime | None:
        """The latest slot at or before `instant`."""

    @abstractmethod
    def shortest_gap(self, now: datetime) -> timedelta | None:
        """The shortest time between two consecutive slots, ignoring clock changes."""

    @abstractmethod
    def dump(self) -> str:
        """The stored form, which `load` reads back."""

    def __repr__(self) -> str:
        return f"<Schedule {self.dump()}>"
