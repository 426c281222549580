"""Stored text, times and amounts, as the pages show them."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from markupsafe import Markup, escape

from tareas.schedules import zone_named
from tareas.text import visible

_UNUSUAL = re.compile(r"[^\x20-\x7e]")
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def shown(value: object) -> object:
    """Every value in a template passes through here, so none can hide a character."""
    return visible(value, lines=True) if isinstance(value, str) and not isinstance(value, Markup) else value


def exact(command: str) -> Markup:
    """A whole command, with line breaks and spelled-out characters marked so that no text imitates them."""

    def mark(match: re.Match[str]) -> str:
        char = match.group()
        if char == "\n":
            return '<span class="eol"></span>\n'
        return char if (spelled := visible(char)) == char else f"<mark>{spelled}</mark>"

    return Markup(_UNUSUAL.sub(mark, escape(command)))


def hides_characters(text: str) -> bool:
    return visible(text, lines=True) != text


def excerpt(text: str, limit: int) -> str:
    text = text.strip()
    return text if len(text) <= limit else text[:limit].rstrip() + "…"


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    if 0 < dollars < 0.0001:
        return "under $0.0001"
    return f"${dollars:.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"


def number(value: int) -> str:
    return f"{value:,}"


def span(length: timedelta, *, parts: int = 2) -> str:
    """Such as "2 h 5 min", cut to its largest `parts` units."""
    seconds = abs(length.total_seconds())
    if seconds < 10 and parts > 1:
        return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
    words = []
    for unit, size in [pair for pair in _UNITS if pair[1] <= seconds][:parts]:
        amount, seconds = divmod(seconds, size)
        words += [f"{amount:.0f} {unit}"] if amount else []
    return " ".join(words) or "0 s"


@dataclass(frozen=True)
class Clock:
    now: datetime
    zone: ZoneInfo

    def relative(self, instant: datetime) -> str:
        gap = instant - self.now
        if -60 < gap.total_seconds() < 1:
            return "just now"
        # Rounded, or a request that expires in a day would read "in 23 h" at once.
        size = next(size for _, size in _UNITS if size <= abs(gap.total_seconds()))
        words = span(timedelta(seconds=round(gap.total_seconds() / size) * size), parts=1)
        return f"in {words}" if gap > timedelta(0) else f"{words} ago"

    def day(self, instant: datetime) -> str:
        here, today = instant.astimezone(self.zone), self.now.astimezone(self.zone)
        near = {-1: "Yesterday", 0: "Today", 1: "Tomorrow"}.get((here.date() - today.date()).days)
        return near or f"{here:%a} {here.day} {here:%b}" + ("" if here.year == today.year else f" {here:%Y}")

    def hour(self, instant: datetime) -> str:
        return f"{instant.astimezone(self.zone):%H:%M}"

    def moment(self, instant: datetime) -> str:
        return f"{self.day(instant)} {self.hour(instant)}"

    def in_zone(self, name: str) -> "Clock":
        return Clock(self.now, zone_named(name))
