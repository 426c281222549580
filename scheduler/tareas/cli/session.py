"""The options that commands share, and the installation that they lead to."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tareas.console.output import warn
from tareas.errors import ForbiddenError, InputError, NotFoundError
from tareas.text import short

if TYPE_CHECKING:
    from tareas.config import Settings
    from tareas.operations.context import Context


def _not_empty(reference: str | None) -> str | None:
    # An unset shell variable must not turn "this task" into "every task".
    if reference == "":
        raise typer.BadParameter("it is empty")
    return reference


ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="Config file. Default: TAREAS_CONFIG, else config.toml in the home, else a running `up`'s.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]
LimitOption = Annotated[
    int | None,
    typer.Option(
        "--limit", metavar="N", min=1, help="Show up to so many. Default: one page; all with --json."
    ),
]
TaskArgument = Annotated[str, typer.Argument(metavar="TASK", help="A task's name, id or id prefix.")]
TaskFilter = Annotated[
    str | None,
    typer.Argument(metavar="TASK", callback=_not_empty, help="Only this task: its name, id or id prefix."),
]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run's id or id prefix.")]

SEE_RUNS = "`tareas runs {}` lists its runs, with their ids."
SEE_APPROVALS = "`tareas approvals` lists the requests, with their ids."


def settings(config: Path | None, *, point_out: bool = False) -> "Settings":
    """With `point_out`, a config.toml in the current folder is mentioned if no file is loaded."""
    from tareas.config import complete_environment, load_settings

    complete_environment()
    loaded = load_settings(config)
    if point_out and loaded.config_digest is None and os.path.isfile("config.toml"):  # noqa: PTH113
        warn("The config.toml in this folder is not loaded. To use it, add --config config.toml.")
    return loaded


def require_a_person(what: str) -> None:
    """For a command that needs no database, and so has no context to ask."""
    from tareas.operations.context import local_actor

    if local_actor("cli").agent:
        raise ForbiddenError(f"Only a person can {what}.")


@contextmanager
def opened(config: Path | None, *, point_out: bool = False, migrate: bool = True) -> Iterator["Context"]:
    from tareas.operations.context import Context, local_actor

    with closing(Context.connect(settings(config, point_out=point_out), local_actor("cli"))) as ctx:
        if migrate:
            ctx.migrate()
        yield ctx


@contextmanager
def not_a_task(ctx: "Context", reference: str, advice: str) -> Iterator[None]:
    """Adds `advice` when nothing matches a reference that does name a task. `{}` stands for its id."""
    from tareas.operations import tasks

    try:
        yield
    except NotFoundError as error:
        try:
            task = tasks.get(ctx, reference)
        except InputError:
            raise error from None
        raise NotFoundError(f"{error} That is a task. {advice.format(short(task.id))}") from None
