"""The options that commands share, and the installation that they lead to."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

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
        "--config", metavar="FILE", help="Config file. Default: TAREAS_CONFIG, else config.toml in the home."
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


def settings(config: Path | None) -> "Settings":
    from tareas.config import load_settings

    return load_settings(config)


@contextmanager
def opened(config: Path | None) -> Iterator["Context"]:
    from tareas.operations.context import Context, local_actor

    with closing(Context.open(settings(config), local_actor("cli"))) as ctx:
        yield ctx
