"""Reads the arguments of the `scheduler` tool as models send them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tareas.agents.tool_schema import RESETTABLE, TOOL_SCHEMA
from tareas.errors import InputError
from tareas.task.definition import FIELDS
from tareas.text import quoted
from tareas.text.numbers import read_float
from tareas.text.validation_messages import did_you_mean

_TYPES = {name: shape["type"] for name, shape in TOOL_SCHEMA["parameters"]["properties"].items()}
_BLANKS_AS_TEXT = {"integer": ("0",), "number": ("0", "0.0"), "object": ("{}",)}


@dataclass(frozen=True)
class Arguments:
    given: dict[str, Any]
    # Switches that the model sent as `false` only to fill the field, and that were therefore ignored.
    blank_switches: list[str]


def read_arguments(arguments: object) -> Arguments:
    """Models fill unused fields with null or an empty value, and often send JSON as text."""
    arguments = _decoded(arguments)
    if not isinstance(arguments, Mapping):
        raise InputError('Expected an object, such as {"action": "list"}.')
    given = {key: value for key, value in arguments.items() if not _is_blank(value, _TYPES.get(key))}
    for key in given:
        if key not in _TYPES:
            raise InputError(f"Unknown field {quoted(key)}.{did_you_mean(str(key), _TYPES)}")
        # After the blanks are dropped, so that the text "[]" stays a way to give an empty list.
        if _TYPES[key] in ("array", "object"):
            given[key] = _decoded(given[key])
    off = [key for key, value in given.items() if _TYPES[key] == "boolean" and _is_false(value)]
    blanks = {key: value for key, value in arguments.items() if key in FIELDS and key not in given}
    unused = off if _false_is_filler(off, blanks) else []
    return Arguments({key: value for key, value in given.items() if key not in unused}, unused)


def names_to_reset(given: Mapping[str, Any]) -> list[str]:
    names = given.get("reset", [])
    names = names.split(",") if isinstance(names, str) else names
    if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
        raise InputError('reset: expected names of options, such as ["jitter"].')
    wanted = [*dict.fromkeys(filter(None, map(str.strip, names)))]
    for name in wanted:
        if name in FIELDS and name not in RESETTABLE:
            why = "is for a person to change" if FIELDS[name].agents == "closed" else "has no default"
            raise InputError(f"reset: {name} {why}.")
        if name not in FIELDS:
            raise InputError(f"reset: no option is named {quoted(name)}.{did_you_mean(name, RESETTABLE)}")
        if name in given and given[name] != FIELDS[name].default:
            raise InputError(f"{name} is both given a value and named in reset. Do one or the other.")
    return wanted


def _false_is_filler(off: list[str], blanks: Mapping[str, object]) -> bool:
    """Whether the model fills every unused field, so that its `false` means "not given" and not "off"."""
    if any(_TYPES.get(key) == "boolean" for key in blanks):
        return False
    return any(value == 0 for value in blanks.values()) or (bool(blanks) and len(off) > 1)


def _is_blank(value: object, kind: str | None) -> bool:
    if isinstance(value, str):
        return value.strip() in ("", "null", *_BLANKS_AS_TEXT.get(kind or "", ()))
    if isinstance(value, list | tuple):
        return all(item in (None, "") for item in value)
    if kind == "boolean" and value == 0:
        return False
    return value in (None, 0, {})


def _is_false(value: object) -> bool:
    return value == 0 or (isinstance(value, str) and value.strip().lower() == "false")


def _decoded(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value, parse_float=read_float)
    return value
