"""Between a task's definition and the text of a form's fields."""

from collections.abc import Mapping
from typing import Any, get_args

from tareas.task.definition import FIELDS, Definition
from tareas.task.options import Group

GROUPS = {group: [field for field in FIELDS.values() if field.group == group] for group in get_args(Group)}


def filled(definition: Definition | None) -> dict[str, str]:
    """Each field's text. One that is at its default is empty."""
    written = definition.written() if definition else {}
    return typed({name: FIELDS[name].kind.text(value) for name, value in written.items()})


def typed(form: Mapping[str, str]) -> dict[str, str]:
    return {name: _as_browsers_send(name, form.get(name, "")) for name in FIELDS}


def values(texts: Mapping[str, str], stored: Definition | None = None) -> dict[str, Any]:
    """Every field, so that what is saved is what was on the screen.

    An untouched field keeps its stored value to the byte: a changed prompt costs the task its grants.
    """
    found: dict[str, Any] = {name: text if text.strip() else None for name, text in texts.items()}
    if stored:
        before = filled(stored)
        found |= {name: getattr(stored, name) for name in texts if texts[name] == before[name]}
        # A schedule such as "in 2h" ticked this box by itself, and another schedule may untick it.
        if texts["oneshot"] == before["oneshot"]:
            del found["oneshot"]
    return found


def version(definition: Definition) -> str:
    return f"{definition.digest()}-{definition.trusted:d}"


def _as_browsers_send(name: str, text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if FIELDS[name].kind.long else text.replace("\n", "")
