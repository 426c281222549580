"""Instants and lengths of time as people read them."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

UNITS = (86400, 3600, 60, 1)


def moment(instant: datetime, zone: str) -> str:
    here = instant.astimezone(ZoneInfo(zone))
    return here.strftime("%a %Y-%m-%d %H:%M:%S %Z" if here.second else "%a %Y-%m-%d %H:%M %Z")


def stamp(instant: datetime | None, zone: str) -> str:
    """For a table, whose foot names the zone."""
    return instant.astimezone(ZoneInfo(zone)).strftime("%Y-%m-%d %H:%M") if instant else "-"


def span(length: timedelta, names: tuple[str, ...] = ("d", "h", "m", "s")) -> str:
    """Its two largest units, such as "3h 5m"."""
    seconds = round(abs(length.total_seconds()))
    parts: list[str] = []
    for name, size in zip(names, UNITS, strict=True):
        amount, seconds = divmod(seconds, size)
        if amount or parts:
            parts.append(f"{amount}{name}" if amount else "")
    return " ".join(parts[:2]).strip() or f"0{names[-1]}"


def relative(instant: datetime) -> str:
    ahead = instant - datetime.now(UTC)
    return f"in {span(ahead)}" if ahead > timedelta(0) else f"{span(ahead)} ago"


def dated(instant: datetime, zone: str) -> str:
    return f"{moment(instant, zone)} ({relative(instant)})"
