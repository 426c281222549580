"""Which guards a new definition takes off a task. Each option declares how it guards."""

import math
from typing import Any

from tareas.schedules import parse_duration
from tareas.task.definition import FIELDS, Definition
from tareas.task.options import Option
from tareas.text.sizes import parse_size


def taken_off(old: Definition, new: Definition) -> list[str]:
    return [name for name, field in FIELDS.items() if _loosens(field, getattr(old, name), getattr(new, name))]


def _loosens(option: Option, old: Any, new: Any) -> bool:
    match option.guard:
        case "while set":
            return bool(old not in (None, option.default) and new == option.default)
        case "restricts":
            return bool(_items(old) - _items(new))
        case "permits":
            return bool(_items(new) - _items(old))
        case "confines":
            return bool(_items(new) - _items(old) or (old and not new))
        case "ranked":
            return option.strictness(new) < option.strictness(old)
        case "caps":
            return _size(option, new) > _size(option, old)
        case None:
            return False


def _items(value: Any) -> set[Any]:
    return {*value} if isinstance(value, tuple) else {value} - {False}


def _size(option: Option, limit: str | float | None) -> float:
    if not isinstance(limit, str):
        return math.inf if limit is None else limit
    return parse_size(limit) if option.kind.metavar == "SIZE" else parse_duration(limit).total_seconds()
