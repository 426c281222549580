"""A schedule with no slots."""

from datetime import datetime

from tareas.schedules.languages import Language
from tareas.schedules.schedule import Schedule

MANUAL = "manual"


class Manual(Schedule):
    manual = True

    def pattern(self, say: Language) -> str:
        return say("Manual: it runs only when started", "Manual: se ejecuta solo cuando se inicia")

    def next_after(self, instant: datetime) -> None:
        return None

    def last_until(self, instant: datetime) -> None:
        return None

    def dump(self) -> str:
        return MANUAL
