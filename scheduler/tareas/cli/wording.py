"""Times, money and states as people read them."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

if TYPE_CHECKING:
    from tareas.records import Task

_STYLES = {"succeeded": "green", "failed": "red", "waiting": "yellow", "running": "cyan", "queued": "cyan"}
_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def short(identifier: str) -> str:
    return identifier[:8]


def moment(instant: datetime, zone: str) -> str:
    here = instant.astimezone(ZoneInfo(zone))
    return here.strftime("%a %Y-%m-%d %H:%M:%S %Z" if here.second else "%a %Y-%m-%d %H:%M %Z")


def stamp(instant: datetime | None, zone: str) -> str:
    """For a table, whose foot names the zone."""
    return instant.astimezone(ZoneInfo(zone)).strftime("%Y-%m-%d %H:%M") if instant else "-"


def span(length: timedelta) -> str:
    """Its two largest units, such as "3h 5m"."""
    seconds = round(abs(length.total_seconds()))
    parts: list[str] = []
    for unit, size in _UNITS:
        amount, seconds = divmod(seconds, size)
        if amount or parts:
            parts.append(f"{amount}{unit}" if amount else "")
    return " ".join(parts[:2]).strip() or "0s"


def relative(instant: datetime) -> str:
    ahead = instant - datetime.now(UTC)
    return f"in {span(ahead)}" if ahead > timedelta(0) else f"{span(ahead)} ago"


def dated(instant: datetime, zone: str) -> str:
    return f"{moment(instant, zone)} ({relative(instant)})"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def usage(tokens: int, cost: float | None) -> str:
    return f"{tokens:,} tokens, {'cost unknown' if cost is None else dollars(cost)}"


def run_style(status: str) -> str:
    return _STYLES.get(status, "dim")


def task_state(task: "Task") -> tuple[str, str]:
    """The words, and their style. A task that needs a person says so in place of "active"."""
    flags = {"paused": task.status == "paused", "blocked": task.blocked, "failing": task.failures > 0}
    words = ", ".join(word for word, holds in flags.items() if holds)
    return words or "active", "red" if task.failures else "yellow" if words else "green"
