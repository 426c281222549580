"""Between a task's definition and the text of a form's fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

from tareas.task.definition import Definition, Options

_GROUPS = {
    "Commands": ("workdir", "env", "tools", "queue", "precheck", "verify", "sandbox"),
    "Timing": ("overlap", "catch_up", "jitter", "approval_timeout"),
    "Limits": ("fallback_models", "timeout", "max_steps", "max_tokens", "max_daily_tokens", "max_daily_cost"),
    "Messages": ("notify", "notify_on", "pause_after_failures", "expect_success_every"),
}
_LONG = ("prompt", "precheck", "verify")


@dataclass(frozen=True)
class Field:
    name: str
    hint: str
    default: str
    choices: tuple[str, ...]
    switch: bool
    long: bool


def option_groups() -> dict[str, list[Field]]:
    return {title: [_field(name) for name in names] for title, names in _GROUPS.items()}


def _field(name: str) -> Field:
    spec = Options.model_fields[name]
    choices = get_args(spec.annotation) if get_origin(spec.annotation) is Literal else ()
    return Field(
        name, spec.description or "", _text(spec.default), choices, spec.annotation is bool, name in _LONG
    )


def filled(definition: Definition | None) -> dict[str, str]:
    """Each field's text. One that is at its default is empty."""
    written = definition.written() if definition else {}
    texts = {name: _text(written.get(name)) for name in Definition.model_fields}
    return {name: _as_browsers_send(name, text) for name, text in texts.items()}


def typed(form: Mapping[str, str]) -> dict[str, str]:
    return {name: _as_browsers_send(name, form.get(name, "")) for name in Definition.model_fields}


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


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(value)
    return "" if value is None or value is False else "true" if value is True else str(value)


def _as_browsers_send(name: str, text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if name in _LONG else text.replace("\n", "")
