"""Between a task's definition and the text of a form's fields."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self, get_args

from tareas.errors import InputError
from tareas.operations.definitions.definitions import without_implied_oneshot
from tareas.task.definition import FIELDS, Definition, define
from tareas.task.options import Group

GROUPS = {group: [field for field in FIELDS.values() if field.group == group] for group in get_args(Group)}


def filled(definition: Definition | None) -> dict[str, str]:
    """Each field's text. One that is at its default is empty."""
    written = without_implied_oneshot(definition) if definition else {}
    return _typed({name: FIELDS[name].kind.text(value) for name, value in written.items()})


@dataclass(frozen=True)
class Draft:
    texts: dict[str, str]
    # A fingerprint of each field's text from before the person typed.
    shown: dict[str, str]

    @classmethod
    def of(cls, definition: Definition | None) -> Self:
        texts = filled(definition)
        return cls(texts, {name: _fingerprint(text) for name, text in texts.items()})

    @classmethod
    def sent(cls, form: Mapping[str, str]) -> Self:
        return cls(_typed(form), {name: form.get(f"shown-{name}", "") for name in FIELDS})

    @property
    def touched(self) -> list[str]:
        return [name for name, text in self.texts.items() if _fingerprint(text) != self.shown[name]]

    def values(self, zone: str) -> dict[str, Any]:
        """None for an empty field, but `zone` for an empty time zone."""
        found = {name: text if text.strip() else None for name, text in self.texts.items()}
        return found | {"timezone": found["timezone"] or zone}

    def changes(self, stored: Definition, zone: str) -> dict[str, Any]:
        """Only what the person changed. The rest keeps its stored value to the byte, whoever stored it."""
        values = self.values(zone)
        # The default of sandbox follows writes, so a box that was cleared must say more than nothing.
        values["sandbox"] = values["sandbox"] or False
        found = {name: values[name] for name in self.touched if not _holds(stored, name, values[name])}
        if "schedule" in found and "oneshot" in self.touched:
            # Keep the person's choice even if it equals the stored value, which the old schedule may only
            # have implied.
            found["oneshot"] = values["oneshot"]
        return found

    def changed_by_others(self, stored: Definition) -> list[str]:
        return [name for name, shown in Draft.of(stored).shown.items() if shown != self.shown[name]]

    def clashes(self, stored: Definition, zone: str) -> list[str]:
        """The changes of others that the person must see before saving."""
        values = self.values(zone)
        theirs = [name for name in self.changed_by_others(stored) if not _holds(stored, name, values[name])]
        mine = self.changes(stored, zone).keys() & self.touched
        # A person gives trust or rules to the task that they saw, so then every change by others is a clash.
        permits = any(values[name] if name == "trusted" else FIELDS[name].is_permission for name in mine)
        return [name for name in theirs if permits or name in mine]

    def over(self, stored: Definition) -> "Draft":
        """The person's changes on top of the task as it is now."""
        now = Draft.of(stored)
        return Draft(now.texts | {name: self.texts[name] for name in self.touched}, now.shown)

    def as_new(self) -> "Draft":
        """For a task that is gone. Its trust may have been taken away first."""
        trusted = self.texts["trusted"] if "trusted" in self.touched else ""
        return Draft(self.texts | {"trusted": trusted}, Draft.of(None).shown)


def _holds(stored: Definition, name: str, value: object) -> bool:
    with suppress(InputError):
        return bool(getattr(define(stored.written() | {name: value}), name) == getattr(stored, name))
    return False


def _fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16] if text else ""


def _typed(form: Mapping[str, str]) -> dict[str, str]:
    return {name: _as_browsers_send(name, form.get(name, "")) for name in FIELDS}


def _as_browsers_send(name: str, text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if FIELDS[name].kind.long else text.replace("\n", "")
