"""Listing the pending approvals, and deciding on one."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from tareas.cli.session import SEE_APPROVALS, ConfigOption, JsonOption, LimitOption, not_a_task, opened
from tareas.cli.tables import foot
from tareas.console.output import out, print_json, print_json_array, quote, say, warn
from tareas.errors import InputError
from tareas.operations.paging import each
from tareas.text import counted, short, visible
from tareas.text.times import relative

if TYPE_CHECKING:
    from tareas.records import Approval

ASKS = {"command": "wants to run", "tool": "wants to call", "trust": "asks to be trusted as"}
_PAGE = 20
_ApprovalArgument = Annotated[str, typer.Argument(metavar="ID", help="An approval's id or id prefix.")]


def register(app: typer.Typer) -> None:
    for name, command in (("approvals", list_approvals), ("approve", approve), ("deny", deny)):
        app.command(name)(command)


def list_approvals(
    limit: LimitOption = None, as_json: JsonOption = False, config: ConfigOption = None
) -> None:
    """List the pending approvals, oldest first."""
    from tareas.operations import approvals

    with opened(config) as ctx:
        if as_json:
            print_json_array(each(partial(approvals.pending, ctx), limit))
            return
        page = approvals.pending(ctx, limit=limit or _PAGE)
    if not page.items:
        say("Nothing waits for approval.")
        return
    for approval in page.items:
        say(f'{short(approval.id)}  "{approval.task_name}" {ASKS[approval.kind]}:', "bold")
        show_command(approval.command)
        say(f"  Asked {relative(approval.created_at)}; expires {relative(approval.expires_at)}.", "dim")
        say()
    foot(page)
    say("Answer with `tareas review`, `tareas approve ID` or `tareas deny ID`.", "dim")


def approve(
    approval: _ApprovalArgument,
    always: Annotated[
        bool, typer.Option("--always", help="Also grant this exact command to this task from now on.")
    ] = False,
    lasting: Annotated[
        str | None,
        typer.Option("--for", metavar="DURATION", help="End the grant after so long, such as 30d."),
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Approve a request."""
    from tareas.operations import approvals, status

    if lasting is not None and not always:
        raise InputError("--for says how long a grant lasts, so it needs --always.")
    with opened(config) as ctx, not_a_task(ctx, approval, SEE_APPROVALS):
        approved = approvals.approve(ctx, approval, always=always, lasting=lasting)
        if as_json:
            print_json(approved)
        else:
            say(verdict(approved, always=always, lasting=lasting))
            show_command(approved.command)
        warn(*status.absences(ctx, approved.run_id) if approved.run_id else ())


def deny(
    approval: _ApprovalArgument,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Tell the agent why.")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Deny a request. The agent is told."""
    from tareas.operations import approvals

    with opened(config) as ctx, not_a_task(ctx, approval, SEE_APPROVALS):
        denied = approvals.deny(ctx, approval, reason)
    if as_json:
        print_json(denied)
    else:
        say(verdict(denied))
        show_command(denied.command)


def verdict(approval: "Approval", *, always: bool = False, lasting: str | None = None) -> str:
    task = f'"{approval.task_name}"'
    if approval.status == "denied":
        return (
            f"Denied. {task} {'stays untrusted' if approval.kind == 'trust' else 'is told not to run this'}."
        )
    if approval.kind == "trust":
        return f"Approved. {task} is now trusted."
    if always:
        term = f"for {lasting}" if lasting else "until revoked"
        return f"Approved. {task} may repeat this without asking, {term}."
    return f"Approved once for {task}."


def show_command(command: str) -> None:
    """The whole of it, and then whatever about it is easy to miss."""
    quote(command, "bold cyan", exact=True)
    lines = command.split("\n")
    if any(visible(line) != line for line in lines):
        say("  It holds invisible characters, spelled out above with a backslash.", "yellow")
    if len(lines) + len(command) // out.width > 12:
        size = f"{counted(len(lines), 'line')} and {counted(len(command), 'character')}"
        say(f"  It has {size}: read it from its start.", "yellow")
