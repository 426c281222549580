"""The list of tasks."""

from functools import partial
from typing import Annotated

import typer

from tareas.cli.output.states import task_state
from tareas.cli.output.tables import details, table
from tareas.cli.session import ConfigOption, JsonOption, LimitOption, opened
from tareas.console.output import print_json_array, say
from tareas.operations.health import health
from tareas.operations.health.health import Trouble
from tareas.operations.paging import each
from tareas.operations.tasks import listing
from tareas.records import Task
from tareas.text import quoted, short
from tareas.text.times import stamp

_PAGE = 50


def list_command(
    state: Annotated[
        str | None,
        typer.Option(
            "--state",
            metavar="STATE",
            help="Only failing, blocked, overdue, paused or removed tasks; attention for any trouble.",
        ),
    ] = None,
    limit: LimitOption = None,
    cursor: Annotated[
        str | None, typer.Option("--cursor", metavar="CURSOR", help="Go on from where a page ended.")
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List the tasks, oldest first."""
    with opened(config) as ctx:
        if as_json:
            print_json_array(each(partial(listing, ctx, state=state), limit, cursor))
            return
        page, zone = listing(ctx, limit=limit or _PAGE, cursor=cursor, state=state), ctx.settings.timezone
        troubles = health.troubles(ctx)
    if not page.items:
        none = (
            f"No task is in the state {quoted(state)}."
            if state
            else "No tasks yet. Make one with `tareas create`."
        )
        say("No more tasks." if cursor else none)
        _verdict(troubles)
        return
    removed = page.items[0].removed_at is not None
    rows = (
        (
            short(task.id),
            task.name,
            task.schedule,
            task_state(task),
            "yes" if task.trusted else "no",
            stamp(task.removed_at or task.next_run_at, zone),
        )
        for task in page.items
    )
    table(
        ("ID", "Name", "Schedule", "Status", "Trusted", "Removed" if removed else "Next run"),
        rows,
        wrap=("Name", "Schedule", "Status"),
    )
    _verdict(troubles)
    say(f"Times are in {zone}.", "dim")
    _reasons(page.items)
    if any(task.blocked for task in page.items):
        say("A blocked task waits for approval or an answer: `tareas review`.", "yellow")
    if removed:
        say("To bring one back: `tareas undelete TASK`.")
    elif any(task.failures for task in page.items):
        say("To see why a task is failing: `tareas runs TASK`.", "yellow")
    if page.next_cursor:
        flags = {"state": state and state.strip(), "limit": limit, "cursor": page.next_cursor}
        following = " ".join(
            ["tareas list", *(f"--{flag} {value}" for flag, value in flags.items() if value)]
        )
        say(f"Showing {len(page.items):,}; there are more. Next page: {following}")


def _verdict(troubles: list[Trouble]) -> None:
    if troubles:
        details(
            ("Problem", (t.detail, "red")) if t.stops_work else ("Warning", (t.detail, "yellow"))
            for t in troubles
        )


def _reasons(tasks: list[Task]) -> None:
    """Print each reason once, with the tasks that have it, since many tasks often share one."""
    shared: dict[str, list[str]] = {}
    for task in tasks:
        for trouble in task.troubles:
            if trouble.kind != "blocked":
                shared.setdefault(trouble.reason, []).append(short(task.id))
    if shared:
        details(
            (ids[0] + (f" and {len(ids) - 1:,} more" if ids[1:] else ""), why) for why, ids in shared.items()
        )
