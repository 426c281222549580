"""What every kind of schedule can answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime, timedelta

from tareas.errors import ScheduleError
from tareas.schedules.languages import ENGLISH, Language


class PastError(ScheduleError):
    """The schedule names a single time, and that time has gone by."""


class Schedule(ABC):
    """A set of instants, called slots. Instants go in zone-aware and come out in UTC."""

    once: bool = False
    manual: bool = False
    # These two come from the text that was parsed; the stored form does not keep them.
    language: Language = ENGLISH
    warnings: tuple[str, ...] = ()

    @property
    def cron(self) -> str | None:
        """The one cron expression that says the same, if there is one."""
        return None

    @property
    def description(self) -> str:
        """The schedule in words, in the language in which it was written."""
        return self.pattern(self.language) + self.origin(self.language)

    @abstractmethod
    def pattern(self, say: Language) -> str:
        """When it runs, in words."""

    def origin(self, say: Language) -> str:
        """What an interval counts from, to follow the pattern."""
        return ""

    def slots_after(self, instant: datetime) -> Iterator[datetime]:
        while slot := self.next_after(instant):
            yield (instant := slot)

    @abstractmethod
    def next_after(self, instant: datetime) -> datetime | None:
        """The first slot strictly after `instant`."""

    @abstractmethod
    def last_until(self, instant: datetime) -> datetime | None:
        """The latest slot at or before `instant`."""

    def shortest_gap(self, now: datetime) -> timedelta | None:
        """The shortest time between two consecutive slots, ignoring clock changes."""
        return None

    @abstractmethod
    def dump(self) -> str:
        """The stored form, which `load` reads back."""

    def __repr__(self) -> str:
        return f"<Schedule {self.dump()}>"
