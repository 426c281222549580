"""Readings that stand, although people often mean another."""

import re
from collections.abc import Iterator

from tareas.schedules.phrases.clocks import is_five_at_night
from tareas.schedules.phrases.phrase import Phrase
from tareas.schedules.phrases.words import LAST, MONTH

_CAPITAL_M = re.compile(r"(?<![\dhH])(\d+) ?M\b(?![-/,])")
_THOUSANDS = re.compile(r"(?<![\d.,:])([1-9]\d{0,2})\.(\d{3})(?![\d.,])")


def doubts(text: str, phrase: Phrase) -> Iterator[str]:
    yield from phrase.doubts
    if is_five_at_night(phrase):
        yield 'Five at night is read as the evening. For the morning, write "5am" or "5 de la madrugada".'
    # In a text that is all capitals, the case of one letter says nothing.
    if (match := _CAPITAL_M.search(text)) and not re.search(
        "[A-Z]{2}", text.replace("AM", "").replace("PM", "")
    ):
        yield f'"{match[0]}" is read as minutes. For months, write "{match[1]} months".'
    if match := _THOUSANDS.search(text):
        yield f'"{match[0]}" is read as a decimal. For thousands, write {match[1]}{match[2]}.'
    if re.search(r"\bcada tercer dia\b", text.lower()):
        yield '"cada tercer día" is read as every 3 days. For alternate days, write "cada 2 días".'
    if phrase.every and not phrase.every.months and phrase.months and phrase.month_days:
        yield "This comes round every year. For a single period, set the options starts and ends."
    at_end = LAST in (*phrase.month_days, *phrase.nth_workdays, *(nth for nth, _ in phrase.nth_weekdays))
    if at_end and phrase.period in (3 * MONTH, 6 * MONTH):
        yield (
            "This runs in the first month of each period. For its last month, name the months, "
            'as in "last day of every march, june, september and december".'
        )
