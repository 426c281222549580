"""Turns validation failures into lines that name the value and the way out."""

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tareas.text import clip, counted, quoted

KeyPath = tuple[int | str, ...]

MOST_FAULTS = 50
_MOST_ALIKE = 5
_LONGEST_FAULT = 1000
_EXPECTED = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "string": "text",
    "tuple": "a list",
    "list": "a list",
    "dict": "a table",
    "model": "a table",
}
# Other schedulers' words, too far from ours for a spelling match.
_SYNONYMS = {"cron": "schedule", "when": "schedule", "tz": "timezone", "command": "prompt", "cwd": "workdir"}


def did_you_mean(word: str, known: Iterable[str]) -> str:
    known = list(known)
    spelt = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower()[:100], spelt, n=1, cutoff=0.65)
    guess = spelt[close[0]] if close else _SYNONYMS.get(word.lower())
    return f' Did you mean "{guess}"?' if guess in known else ""


def faults_in(error: ValidationError, model: type[BaseModel]) -> list[str]:
    return [fault for _, fault in located_faults(error, model)]


def located_faults(error: ValidationError, model: type[BaseModel]) -> list[tuple[KeyPath, str]]:
    """The first few of each list or table, so that one long list hides no other field's fault."""
    shown: list[tuple[KeyPath, str]] = []
    seen: Counter[object] = Counter()
    for detail in error.errors(include_url=False):
        place, unknown = detail["loc"], detail["type"] == "extra_forbidden"
        group = (unknown, *(part for part in (place[:-1] if unknown else place) if isinstance(part, str)))
        seen[group] += 1
        if seen[group] <= _MOST_ALIKE:
            shown.append((place, clip(_describe(detail, model), _LONGEST_FAULT)))
        if len(shown) == MOST_FAULTS:
            break
    left = error.error_count() - len(shown)
    return [*shown, ((), _more(left))] if left else shown


def in_one_message(faults: Sequence[str]) -> str:
    left = len(faults) - _MOST_ALIKE
    return " ".join([*faults[:_MOST_ALIKE], _more(left)] if left > 0 else faults)


def _more(count: int) -> str:
    return f"And {counted(count, 'more fault')}."


def _describe(detail: ErrorDetails, model: type[BaseModel]) -> str:
    path = [part for part in detail["loc"] if isinstance(part, str)]
    key, kind = ".".join(path), detail["type"]
    if kind == "extra_forbidden":
        return f"unknown key {quoted(key)}.{did_you_mean(path[-1], _table_at(model, path[:-1]).model_fields)}"
    if kind == "missing":
        return f"{key} is missing."
    if kind == "value_error":
        cause = str(detail["ctx"]["error"])
        return f"{key}: {cause}" if key else cause
    if kind == "string_unicode":
        return f"{key}: holds bytes that are not text."
    expected = _EXPECTED.get(kind.split("_")[0]) or detail["msg"].removeprefix("Input should be ")
    return f"{key}: expected {expected}, got {quoted(detail['input'])}.".removeprefix(": ")


def _table_at(model: type[BaseModel], path: list[str]) -> type[BaseModel]:
    for name in path:
        if field := model.model_fields.get(name):
            for candidate in (field.annotation, *get_args(field.annotation)):
                if isinstance(candidate, type) and issubclass(candidate, BaseModel):
                    model = candidate
    return model
