"""What has been allowed, and by whom."""

import difflib
from functools import partial
from typing import Annotated

import typer

from tareas.cli.output.tables import foot, table
from tareas.cli.session import ConfigOption, JsonOption, LimitOption, TaskArgument, TaskFilter, opened
from tareas.console.output import out, print_json, print_json_array, quote, say
from tareas.operations.approvals import approvals, granting, trying_commands
from tareas.operations.paging import each
from tareas.records import Event, FieldChange
from tareas.records.permits import GRANTS
from tareas.text import counted, quoted, short, visible
from tareas.text.times import relative, stamp

_PAGE = 50
_COLOURS = {"-": "red", "+": "green"}

_PLACES = {
    "no_sandbox": "with no sandbox",
    "sandbox": "in the sandbox",
    "view": "in the sandbox, on a private view of the folder",
    "read_only": "read-only, in a sandbox that keeps nothing",
    "outside_sandbox": "outside the sandbox",
}


def permits_command(
    task: TaskArgument,
    command: Annotated[str, typer.Argument(metavar="COMMAND", help="The whole command, in quotes.")],
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Say whether a task's command would run or ask, where, and why."""
    with opened(config) as ctx:
        verdict = trying_commands.verdict(ctx, task, command)
    if as_json:
        print_json(verdict)
        return
    outcome = "be refused" if verdict.where == "nowhere" else f"run {_PLACES[verdict.where]}"
    say(f"It would ask, and then {outcome}." if verdict.asks else f"It would {outcome}.", "bold")
    say(verdict.why)
    if verdict.suggested_rules:
        say("These rules would cover it:", "dim")
        quote("\n".join(verdict.suggested_rules), "cyan", exact=True)


def grants_command(
    task: TaskFilter = None,
    limit: LimitOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List the commands that tasks may run without asking."""
    with opened(config) as ctx:
        listing = partial(granting.listing, ctx, task=task)
        if as_json:
            print_json_array(each(listing, limit))
            return
        page = listing(limit=limit or _PAGE)
    if not page.items:
        say("No grants. `tareas approve ID` makes one with --always, --rule or --read-only.")
        return
    for grant in page.items:
        say(f'{short(grant.id)}  "{grant.task_name}" {GRANTS[grant.kind]}:', "bold")
        quote(grant.command, "cyan", exact=True)
        given = f"Granted {relative(grant.created_at)} by {grant.created_by}"
        ends = f"expires {relative(grant.expires_at)}" if grant.expires_at else "never expires"
        say(f"  {given}; {counted(grant.uses, 'use')}; {ends}.", "dim")
        say()
    foot(page)
    say("End one with `tareas revoke ID`.", "dim")


def revoke_command(
    grant: Annotated[str, typer.Argument(metavar="ID", help="A grant's id or id prefix.")],
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """End a grant at once."""
    with opened(config) as ctx:
        revoked = granting.revoke(ctx, grant)
    if as_json:
        print_json(revoked)
    else:
        what = "to read" if revoked.kind == "read_only" else "for"
        say(f'Revoked. "{revoked.task_name}" has to ask again {what}:')
        quote(revoked.command, "cyan", exact=True)


def audit_command(
    task: TaskFilter = None,
    limit: LimitOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List who asked, decided and changed what, newest first."""
    with opened(config) as ctx:
        listing = partial(approvals.audit_trail, ctx, task=task)
        if as_json:
            print_json_array(each(listing, limit))
            return
        page, zone = listing(limit=limit or _PAGE), ctx.settings.timezone
    if not page.items:
        say("Nothing has happened yet.")
        return
    rows = [
        (
            stamp(event.at, zone),
            f"{event.actor} ({event.door})",
            event.action,
            event.task_name,
            (event.detail or "") if out.is_terminal else visible(_in_one_line(event)),
        )
        for event in page.items
    ]
    if out.is_terminal:
        # A detail is often a whole command, which a column would squeeze to a few words a line.
        for event, (when, who, action, name, detail) in zip(page.items, rows, strict=True):
            say(f'{when}  "{name}": {action} by {who}' if name else f"{when}  {action} by {who}")
            if detail and not event.changes:
                quote(detail, "dim", exact=True)
            for change in event.changes:
                say(f"  {change.field}", "dim")
                for line in _difference(change):
                    quote(line, _COLOURS.get(line[0], "dim"), exact=True)
    else:
        table(("When", "Who", "Action", "Task", "Detail"), rows)
    foot(page, zone)


def _difference(change: FieldChange) -> list[str]:
    old, new = ([] if text is None else text.split("\n") for text in (change.old, change.new))
    lines = [*difflib.unified_diff(old, new, n=1, lineterm="")][3:]
    return ["…" if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in lines]


def _in_one_line(event: Event) -> str:
    def value(text: str | None) -> str:
        return "unset" if text is None else quoted(text)

    changes = (f"{each.field}: {value(each.old)} to {value(each.new)}" for each in event.changes)
    return "; ".join(changes) or event.detail or ""
