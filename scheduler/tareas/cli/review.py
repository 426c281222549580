"""Walks a person through the pending approvals, one key each."""

import sys
from functools import partial
from typing import TYPE_CHECKING

import typer

from tareas.cli.approvals import ASKS, show_command, verdict
from tareas.cli.session import ConfigOption, opened
from tareas.cli.steps import show_end, show_start
from tareas.cli.tables import details
from tareas.console.key_press import read_key
from tareas.console.output import quote, say, warn
from tareas.errors import ConflictError, InputError
from tareas.operations.paging import each
from tareas.text import clip, short
from tareas.text.times import relative

if TYPE_CHECKING:
    from tareas.operations.approvals import Briefing
    from tareas.operations.context import Context
    from tareas.records import Approval

_CHOICES = {"y": "approve", "a": "always", "n": "deny", "r": "deny with reason", "s": "skip", "q": "quit"}
_PROMPT_SHOWN = 4000
_STEP_SHOWN = 600


def register(app: typer.Typer) -> None:
    app.command()(review)


def review(config: ConfigOption = None) -> None:
    """Go through the pending approvals, one key each."""
    from tareas.operations import approvals, pending_approvals

    seen: set[str] = set()
    with opened(config) as ctx:
        # Asked again at the end, since a run that was just approved may already want its next command.
        while fresh := [a.id for a in each(partial(approvals.pending, ctx)) if a.id not in seen]:
            if not (sys.stdin and sys.stdin.isatty()):
                raise InputError(
                    "Reviewing needs a terminal. Use `tareas approvals` and `tareas approve ID`."
                )
            for number, approval_id in enumerate(fresh, start=len(seen) + 1):
                briefing = approvals.briefing(ctx, approval_id)
                if briefing.approval.status == "pending":
                    say(f"Request {number} of {len(seen) + len(fresh)}", "dim")
                    show_request(briefing)
                    if not _decide(ctx, briefing.approval):
                        return
                    say()
            seen.update(fresh)
        left = pending_approvals.count(ctx)
    say(f"Done, with {left:,} still pending." if left else "Nothing waits for approval.")


def show_request(briefing: "Briefing") -> None:
    """The command comes last, next to the question."""
    approval = briefing.approval
    say(f'Task "{approval.task_name}"', "bold")
    # A request for trust holds the whole definition already.
    if approval.kind != "trust":
        say("Prompt", "dim")
        quote(clip(briefing.prompt, _PROMPT_SHOWN))
        done = [step for step in briefing.steps if step.text.strip()]
        say("The run so far:" if done else "The run has done nothing yet.", "bold" if done else "dim")
        for step in done:
            show_start(step, _STEP_SHOWN)
            show_end(step, _STEP_SHOWN)
        if approval.reason:
            say("Reason" if briefing.scripted else "The agent's reason", "dim")
            quote(approval.reason)
        elif not briefing.scripted:
            say("The agent gave no reason.", "dim")
    details(
        [
            ("Approval", short(approval.id)),
            ("Asked", f"{relative(approval.created_at)}; expires {relative(approval.expires_at)}"),
            ("Schedule", briefing.schedule),
            ("Folder", approval.workdir),
            ("Sandbox", ("yes" if briefing.sandbox else "no") if approval.kind == "command" else None),
            ("Variables", ", ".join(briefing.env) or None),
        ]
    )
    say(f"It {ASKS[approval.kind]}:", "bold")
    show_command(approval.command)
    if approval.kind == "trust":
        say("A trusted task runs any command without asking.", "yellow")


def _decide(ctx: "Context", approval: "Approval") -> bool:
    """False when the person wants to stop."""
    from tareas.operations import approvals, status

    keys = "ynsq" if approval.kind == "trust" else "".join(_CHOICES)
    while (key := read_key(keys, "  ".join(f"[{key}] {_CHOICES[key]}" for key in keys))) not in (None, "q"):
        if key == "s":
            say("Skipped. It stays pending.")
            return True
        try:
            if key in ("y", "a"):
                decided = approvals.approve(ctx, approval.id, always=key == "a")
            else:
                decided = approvals.deny(ctx, approval.id, input("Reason: ") if key == "r" else None)
        except ConflictError as error:
            warn(str(error))
            # Where only "always" was ruled out, the other answers still stand.
            if key == "a" and approvals.briefing(ctx, approval.id).approval.status == "pending":
                keys = keys.replace("a", "")
                continue
            return True
        say(verdict(decided, always=key == "a"), "green" if decided.status == "approved" else "red")
        warn(*status.absences(ctx, decided.run_id) if decided.run_id else ())
        return True
    return False
