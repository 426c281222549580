"""A schedule of a single instant."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from tareas.schedules.languages import Language
from tareas.schedules.schedule import Schedule


class Once(Schedule):
    once = True

    def __init__(self, instant: datetime, zone: ZoneInfo) -> None:
        self.instant = instant.astimezone(UTC)
        self.local = self.instant.astimezone(zone)

    def pattern(self, say: Language) -> str:
        day, clock = self.local.date(), f"{self.local:%H:%M:%S}".removesuffix(":00" * (not self.local.second))
        again = say(", after the clocks go back", ", tras el cambio de hora") if self.local.fold else ""
        return say(f"Once, on {day} at {clock}", f"Una vez, el {day} a las {clock}") + again

    def next_after(self, instant: datetime) -> datetime | None:
        return self.instant if self.instant > instant else None

    def last_until(self, instant: datetime) -> datetime | None:
        return self.instant if self.instant <= instant else None

    def dump(self) -> str:
        return f"once {self.instant.isoformat().replace('+00:00', 'Z')}"
