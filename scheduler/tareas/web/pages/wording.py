"""Stored text and times, as the pages show them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from markupsafe import Markup, escape

from tareas.changes.patches import lines_of
from tareas.errors import InputError
from tareas.records import Task
from tareas.schedules import parse, zone_named
from tareas.text import prose, times, visible

_UNUSUAL = re.compile(r"[^\x20-\x7e]")
_OWN_COMMAND = re.compile(r"`(tareas\b[^`]*)`")
_UNIT_NAMES = (" d", " h", " min", " s")


def shown(value: object) -> object:
    """Every value in a template passes through here, so none can move or reorder other text."""
    return prose(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def exact(command: str) -> Markup:
    """A whole command, with line breaks and spelled-out characters marked so that no text imitates them."""

    def mark(match: re.Match[str]) -> str:
        char = match.group()
        if char == "\n":
            return '<span class="eol"></span>\n'
        return char if (spelled := visible(char)) == char else f"<mark>{spelled}</mark>"

    return Markup(_UNUSUAL.sub(mark, escape(command)))


def hunks(patch: str) -> Markup:
    """One file's lines, each as exact as a command, except that tabs become spaces."""
    tags = {"+": "ins", "-": "del", " ": "span"}
    lines = ((tags.get(line[0], "small"), line[0] + line[1:].expandtabs(4)) for line in lines_of(patch))
    return Markup("".join(f"<{tag}>{exact(text)}</{tag}>" for tag, text in lines))


def advice(sentence: str) -> Markup:
    """Show one of Tareas's own sentences, with any command in backticks as code."""
    return Markup(_OWN_COMMAND.sub(r"<code>\1</code>", str(escape(prose(sentence)))))


def is_manual(task: Task) -> bool:
    if task.cron or task.next_run_at:
        return False
    with suppress(InputError):
        return parse(task.schedule, zone_named(task.timezone), task.created_at).manual
    return False


def hides_characters(text: str) -> bool:
    return visible(text, lines=True) != text


def excerpt(text: str, limit: int) -> str:
    text = text.strip()
    return text if len(text) <= limit else text[:limit].rstrip() + "…"


def number(value: int) -> str:
    return f"{value:,}"


def span(length: timedelta) -> str:
    seconds = abs(length.total_seconds())
    if seconds < 10:
        return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
    return times.span(length, _UNIT_NAMES)


@dataclass(frozen=True)
class Clock:
    now: datetime
    zone: ZoneInfo

    def relative(self, instant: datetime) -> str:
        gap = instant - self.now
        if -60 < gap.total_seconds() < 1:
            return "just now"
        # Rounded, or a request that expires in a day would read "in 23 h" at once.
        size = next(size for size in times.UNITS if size <= abs(gap.total_seconds()))
        words = times.span(timedelta(seconds=round(gap.total_seconds() / size) * size), _UNIT_NAMES)
        return f"in {words}" if gap > timedelta(0) else f"{words} ago"

    def day(self, instant: datetime) -> str:
        here, today = instant.astimezone(self.zone), self.now.astimezone(self.zone)
        near = {-1: "Yesterday", 0: "Today", 1: "Tomorrow"}.get((here.date() - today.date()).days)
        return near or f"{here:%a} {here.day} {here:%b}" + ("" if here.year == today.year else f" {here:%Y}")

    def hour(self, instant: datetime) -> str:
        return f"{instant.astimezone(self.zone):%H:%M}"

    def moment(self, instant: datetime) -> str:
        return f"{self.day(instant)} {self.hour(instant)}"

    def labelled(self, instant: datetime) -> str:
        """Such as "Today 09:00 CET". A zone that has no letters of its own gives "UTC-03"."""
        label = f"{instant.astimezone(self.zone):%Z}"
        return f"{self.moment(instant)} {label if label.isalpha() else 'UTC' + label}"

    def in_zone(self, name: str) -> "Clock":
        return Clock(self.now, zone_named(name))
