"""A schedule of a single instant."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from tareas.schedules.schedule import Schedule


class Once(Schedule):
    once = True

    def __init__(self, instant: datetime, zone: ZoneInfo) -> None:
        self.instant = instant.astimezone(UTC)
        self.local = instant.astimezone(zone)

    @property
    def description(self) -> str:
        return f"Once, on {self.local.date()} at {self.local:%H:%M:%S}".removesuffix(":00")

    def next_after(self, instant: datetime) -> datetime | None:
        return self.instant if self.instant > instant else None

    def last_until(self, instant: datetime) -> datetime | None:
        return self.instant if self.instant <= instant else None

    def shortest_gap(self, now: datetime) -> None:
        return None

    def dump(self) -> str:
        return f"once {self.instant.isoformat().replace('+00:00', 'Z')}"
