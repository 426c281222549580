"""The list of tasks."""

from functools import partial
from typing import Annotated

import typer

from tareas.cli.session import ConfigOption, JsonOption, LimitOption, opened
from tareas.cli.states import task_state
from tareas.cli.tables import table
from tareas.console.output import print_json_array, say
from tareas.operations.paging import each
from tareas.text import short
from tareas.text.times import stamp

_PAGE = 50


def register(app: typer.Typer) -> None:
    app.command("list")(list_tasks)


def list_tasks(
    limit: LimitOption = None,
    cursor: Annotated[
        str | None, typer.Option("--cursor", metavar="CURSOR", help="Go on from where a page ended.")
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List the tasks, oldest first."""
    from tareas.operations.tasks import listing

    with opened(config) as ctx:
        if as_json:
            print_json_array(each(partial(listing, ctx), limit, cursor))
            return
        page, zone = listing(ctx, limit=limit or _PAGE, cursor=cursor), ctx.settings.timezone
    if not page.items:
        say("No more tasks." if cursor else "No tasks yet. Make one with `tareas create`.")
        return
    rows = (
        (
            short(task.id),
            task.name,
            task.schedule,
            task_state(task),
            "yes" if task.trusted else "no",
            stamp(task.next_run_at, zone),
        )
        for task in page.items
    )
    table(
        ("ID", "Name", "Schedule", "Status", "Trusted", "Next run"), rows, wrap=("Name", "Schedule", "Status")
    )
    say(f"Times are in {zone}.", "dim")
    if any(task.blocked for task in page.items):
        say("A blocked task waits for approval or an answer: `tareas review`.", "yellow")
    if any(task.failures for task in page.items):
        say("To see why a task is failing: `tareas runs TASK`.", "yellow")
    if page.next_cursor:
        following = f"tareas list{f' --limit {limit}' if limit else ''} --cursor {page.next_cursor}"
        say(f"Showing {len(page.items):,}; there are more. Next page: {following}")
