"""IANA time zones by name."""

from difflib import get_close_matches
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from tareas.errors import ScheduleError
from tareas.schedules.text import quoted

# These load on some systems, but name different zones on different hosts, or none.
_NOT_ZONES = frozenset({"localtime", "posixrules", "Factory"})


def zone_named(name: str) -> ZoneInfo:
    if not isinstance(name, str):
        raise ScheduleError(f'a time zone is a name such as "Europe/Madrid", not {type(name).__name__}')
    return _zone_named(name)


@lru_cache(maxsize=1024)
def _zone_named(name: str) -> ZoneInfo:
    if name not in _NOT_ZONES:
        try:
            return ZoneInfo(name)
        except (KeyError, ValueError, OSError, ImportError, TypeError, RecursionError):
            pass
    spelling = name.strip().lower().replace(" ", "_")
    if spelling in _names():
        return ZoneInfo(_names()[spelling])
    raise ScheduleError(f"unknown time zone {quoted(name)}. {_suggestion(spelling[:60])}")


@cache
def _names() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones() - _NOT_ZONES)}


def _suggestion(spelling: str) -> str:
    # "UTC+2" looks like "Etc/GMT+2", which is two hours *behind* UTC.
    if not any(character.isdigit() for character in spelling):
        cities = {lower.rpartition("/")[2]: name for lower, name in _names().items() if "/" in lower}
        known = cities | _names()
        if close := get_close_matches(spelling, known, n=1, cutoff=0.75):
            return f'Did you mean "{known[close[0]]}"?'
    return 'Use an IANA name such as "Europe/Madrid" or "UTC".'
