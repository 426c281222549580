"""What each task has spent."""

from typing import Annotated

import typer

from tareas.cli.output.tables import foot, table
from tareas.cli.session import ConfigOption, JsonOption, LimitOption, opened
from tareas.console.output import print_json_array, say
from tareas.operations.runs import spending
from tareas.text import counted, short
from tareas.text.money import dollars, usage

_PAGE = 50


def spend_command(
    days: Annotated[int, typer.Option(metavar="N", help="The period, in UTC days.")] = 30,
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="Its last day, such as 2026-03-31. Default: today.")
    ] = None,
    limit: LimitOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List tasks by what they have spent, highest first."""
    with opened(config) as ctx:
        found = spending.by_task(ctx, days=days, until=until, limit=limit or (None if as_json else _PAGE))
    if as_json:
        print_json_array(found.tasks.items)
        return
    period = f"{found.first} to {found.last} (UTC)"
    if not found.tasks.items:
        say(f"No task ran from {period}.")
        return
    rows = (
        (
            short(task.task_id),
            task.task_name + (" (removed)" if task.removed else ""),
            f"{task.runs:,}",
            f"{task.tokens:,}",
            dollars(task.cost, task.unpriced),
        )
        for task in found.tasks.items
    )
    table(("ID", "Task", "Runs", "Tokens", "Cost"), rows, wrap=["Task"])
    foot(found.tasks)
    say(f"From {period}: {usage(found.tokens, found.cost, found.unpriced)}.", "bold")
    if found.unpriced:
        say(f"No price is known for {counted(found.unpriced, 'model call')}. Set one under [models].", "dim")
