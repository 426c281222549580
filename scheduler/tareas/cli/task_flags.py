"""Gives a command a flag for each task option, so that no option can be missing from the command line."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand

from tareas.task.definition import FIELDS
from tareas.task.options import Group, Option

# The fields that have a default. `create` and `edit` declare name, schedule and prompt themselves.
OPTIONS = [name for name in FIELDS if name not in ("name", "schedule", "prompt")]


class GroupedHelp(TyperCommand):
    """Typer groups flags only in its boxed help, which is turned off."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {title: [] for title in ("Arguments", "Options", *get_args(Group))}
        for parameter in self.get_params(ctx):
            field = FIELDS.get(parameter.name or "")
            ungrouped = "Arguments" if parameter.param_type_name == "argument" else "Options"
            sections[field.group if field and field.group else ungrouped].append(
                parameter.get_help_record(ctx)
            )
        for title, lines in sections.items():
            if lines:
                with formatter.section(title):
                    formatter.write_dl(lines)


def with_task_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command takes them as `**options`, each None unless it was given."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_flag(FIELDS[name]))
        for name in OPTIONS
    ]

    @wraps(command)
    def flagged(**values: Any) -> None:
        command(**values)

    vars(flagged)["__signature__"] = inspect.Signature([*own, *added])
    return flagged


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were named. A list may be spread over repeated flags."""
    return {
        name: separator.join(value) if (separator := FIELDS[name].kind.separator) else value
        for name, value in options.items()
        if value is not None
    }


def _flag(field: Option) -> object:
    word = field.name.replace("_", "-")
    text = f"{field.description} Default: {field.default}." if field.default else field.description
    look: dict[str, Any] = {"help": text, "show_default": False}
    if field.kind.switch:
        return Annotated[bool | None, typer.Option(f"--{word}/--no-{word}", **look)]
    # Values stay text, so that they are checked, and refused, in the same words as in the config file.
    option = typer.Option(f"--{word}", metavar=field.kind.metavar or field.name.upper(), **look)
    return Annotated[list[str] | None, option] if field.kind.separator else Annotated[str | None, option]
