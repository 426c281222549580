"""Public holidays by country and region. The package that knows them is loaded on first use."""

import re
import warnings
from datetime import date
from functools import lru_cache

from tareas.errors import ScheduleError
from tareas.schedules.text import quoted

USUAL_WEEKEND = frozenset((6, 0))
_EXAMPLE = 'a country code such as "ES", or one with a region, such as "ES-MD"'


def holiday_code(value: object) -> str:
    """The usual spelling of a code."""
    if not isinstance(value, str):
        raise ScheduleError(f"expected {_EXAMPLE}, not {type(value).__name__}.")
    match = re.fullmatch(r"([A-Za-z]{2,3})(?:\s*[-_/ ]\s*(\S.{0,60}))?", value.strip())
    if not match:
        raise ScheduleError(f"expected {_EXAMPLE}, got {quoted(value)}.")
    return _code(match[1].upper(), match[2])


@lru_cache(maxsize=256)
def _code(country: str, region: str | None) -> str:
    import holidays
    from holidays.registry import COUNTRIES

    code = next((names[1] for names in COUNTRIES.values() if country in names[1:]), None)
    if code is None:
        raise ScheduleError(f"no country has the code {quoted(country)}. Use {_EXAMPLE}.")
    if region is None:
        return code
    known = holidays.country_holidays(code)
    spellings = {name: name for name in known.subdivisions} | known.subdivisions_aliases
    for spelling, name in spellings.items():
        if spelling.casefold() == region.casefold():
            return f"{code}-{name}"
    choice = f"Use one of {', '.join(known.subdivisions)}" if known.subdivisions else f'Use "{code}" alone'
    raise ScheduleError(f"{code} has no region {quoted(region)}. {choice}.")


@lru_cache(maxsize=4096)
def holidays_in(code: str, year: int) -> dict[date, str]:
    """Each one's name, by its date."""
    import holidays

    country, _, region = code.partition("-")
    with warnings.catch_warnings(action="ignore"):
        return dict(holidays.country_holidays(country, subdiv=region or None, years=year, language="en_US"))


@lru_cache(maxsize=4096)
def weekend_in(code: str | None, year: int) -> frozenset[int]:
    """The days of the week on which that country rests, with Sunday as 0."""
    if code is None:
        return USUAL_WEEKEND
    import holidays

    with warnings.catch_warnings(action="ignore"):
        known = holidays.country_holidays(code.partition("-")[0], years=year)
    return frozenset((day + 1) % 7 for day in known.weekend)
