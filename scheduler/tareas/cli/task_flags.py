"""Gives a command a flag for each task option, so that no option can be missing from the command line."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Annotated, Any

import typer

from tareas.task.definition import Definition, Options

OPTIONS = ("trusted", "oneshot", "timezone", *Options.model_fields)

_LISTS = ("fallback_models", "env", "tools", "notify")
_METAVARS = {
    **dict.fromkeys(
        ("catch_up", "jitter", "timeout", "approval_timeout", "expect_success_every"), "DURATION"
    ),
    **dict.fromkeys(("max_steps", "max_tokens", "max_daily_tokens", "pause_after_failures"), "N"),
    **dict.fromkeys(("precheck", "verify"), "COMMAND"),
    **dict.fromkeys(_LISTS, "NAME,..."),
    "max_daily_cost": "DOLLARS",
    "overlap": "skip|queue|allow",
    "notify_on": "always|failure",
    "timezone": "ZONE",
    "workdir": "FOLDER",
}


def with_task_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command takes them as `**options`, each None unless it was given."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_flag(name))
        for name in OPTIONS
    ]

    @wraps(command)
    def flagged(**values: Any) -> None:
        command(**values)

    vars(flagged)["__signature__"] = inspect.Signature([*own, *added])
    return flagged


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were named. A list may be spread over commas and repeated flags."""
    return {
        name: ",".join(value) if name in _LISTS else value
        for name, value in options.items()
        if value is not None
    }


def _flag(name: str) -> object:
    field, word = Definition.model_fields[name], name.replace("_", "-")
    text = f"{field.description} Default: {field.default}." if field.default else field.description
    look: dict[str, Any] = {"help": text, "show_default": False}
    if field.annotation is bool:
        return Annotated[bool | None, typer.Option(f"--{word}/--no-{word}", **look)]
    # Values stay text, so that they are checked, and refused, in the same words as in the config file.
    option = typer.Option(f"--{word}", metavar=_METAVARS.get(name, name.upper()), **look)
    return Annotated[list[str] | None, option] if name in _LISTS else Annotated[str | None, option]
