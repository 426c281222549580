"""Walks a person through the pending approvals, one key each."""

import sys
from functools import partial
from itertools import chain, repeat
from typing import TYPE_CHECKING

import typer

from tareas.cli.commands.approvals import show_asked, show_suggestion, show_undo, verdict
from tareas.cli.output.steps import show_end, show_start
from tareas.cli.output.tables import details
from tareas.cli.session import ConfigOption, opened
from tareas.console.key_press import read_key
from tareas.console.output import quote, say, warn
from tareas.errors import ConflictError, InputError
from tareas.operations.paging import each
from tareas.text import clip, short, visible
from tareas.text.permits import asks
from tareas.text.times import relative

if TYPE_CHECKING:
    from tareas.operations.approvals.request_details import RequestDetails
    from tareas.operations.context import Context
    from tareas.records import Approval

_CHOICES = {
    "y": "approve",
    "t": "approve all together",
    "a": "always",
    "u": "use the rules",
    "e": "edit rules",
    "w": "whole run",
    "n": "deny",
    "r": "deny with reason",
    "s": "skip",
    "q": "quit",
}
_PROMPT_SHOWN = 4000
_STEP_SHOWN = 600


def register(app: typer.Typer) -> None:
    app.command()(review)


def review(config: ConfigOption = None) -> None:
    """Go through the pending approvals, one key each."""
    from tareas.operations.approvals import approvals, pending_approvals, request_details

    seen: set[str] = set()
    with opened(config) as ctx:
        # Asked again at the end, since a run that was just approved may already want its next command.
        while fresh := [a.id for a in each(partial(approvals.pending, ctx)) if a.id not in seen]:
            if not (sys.stdin and sys.stdin.isatty()):
                raise InputError(
                    "Reviewing needs a terminal. Use `tareas approvals` and `tareas approve ID`."
                )
            for number, approval_id in enumerate(fresh, start=len(seen) + 1):
                request = request_details.find(ctx, approval_id)
                if request.approval.status == "pending":
                    say(f"Request {number} of {len(seen) + len(fresh)}", "dim")
                    show_request(request)
                    if not _decide(ctx, request):
                        return
                    say()
            seen.update(fresh)
        left = pending_approvals.count(ctx)
    say(f"Done, with {left:,} still pending." if left else "Nothing waits for approval.")


def show_request(request: "RequestDetails") -> None:
    """The command comes last, next to the question."""
    approval = request.approval
    say(f'Task "{approval.task_name}"', "bold")
    # A request without a run holds the whole definition already.
    if approval.run_id:
        say("Prompt", "dim")
        quote(clip(request.prompt, _PROMPT_SHOWN))
        done = [step for step in request.steps if step.text.strip()]
        say("The run so far:" if done else "The run has done nothing yet.", "bold" if done else "dim")
        for step in done:
            show_start(step, _STEP_SHOWN)
            show_end(step, _STEP_SHOWN)
        if approval.reason:
            say("Reason" if request.scripted else "The agent's reason", "dim")
            quote(approval.reason)
        elif not request.scripted and approval.kind != "question":
            say("The agent gave no reason.", "dim")
    details(
        [
            ("Approval", short(approval.id)),
            ("Asked", f"{relative(approval.created_at)}; expires {relative(approval.expires_at)}"),
            ("Schedule", request.schedule),
            ("Folder", approval.workdir and visible(approval.workdir)),
            ("Sandbox", ("yes" if request.sandbox else "no") if approval.kind == "command" else None),
            ("Hosts", (", ".join(request.hosts) or None) if request.sandbox and approval.run_id else None),
            ("Worker's variables", ", ".join(request.env) or None),
        ]
    )
    say(f"It {asks(approval)}:", "bold")
    show_asked(approval)
    show_suggestion(approval)
    for other in _others(request):
        when = "After" if (other.position or 0) > (approval.position or 0) else "Before"
        say(f"{when} that, it {asks(other)}:", "bold")
        show_asked(other)
    if approval.kind == "trust":
        say("A trusted task runs any command without asking.", "yellow")


def _others(request: "RequestDetails") -> list["Approval"]:
    return [a for a in request.batch if a.status == "pending" and a.id != request.approval.id]


def _keys(request: "RequestDetails") -> str:
    approval = request.approval
    if approval.run_id is None:
        return "ynsq"
    offered = {
        "t": bool(_others(request)),
        "a": not approval.once_only,
        "u": bool(approval.suggested_rules),
        "e": approval.kind == "command" and not approval.once_only,
    }
    return "".join(key for key in _CHOICES if offered.get(key, True))


def _decide(ctx: "Context", request: "RequestDetails") -> bool:
    """False when the person wants to stop."""
    from tareas.operations.approvals import approvals, request_details
    from tareas.operations.health import status

    approval, keys = request.approval, _keys(request)
    if approval.kind == "question":
        return _answer(ctx, approval)
    labels = _CHOICES | ({"a": f"always fetch from {visible(approval.host)}"} if approval.host else {})
    while (key := read_key(keys, "  ".join(f"[{key}] {labels[key]}" for key in keys))) not in (None, "q"):
        if key == "s":
            say("Skipped. It stays pending.")
            return True
        rules = _typed_rules(approval) if key == "e" else approval.suggested_rules if key == "u" else ()
        if key == "e" and not rules:
            continue
        try:
            if key in ("n", "r"):
                decided = approvals.deny(ctx, approval.id, input("Reason: ") if key == "r" else None)
            else:
                decision = approvals.approve(
                    ctx,
                    approval.id,
                    always=key == "a",
                    rules=rules,
                    rest_of_run=key == "w",
                    together=key == "t",
                )
                decided = decision.approval
                warn(*decision.warnings)
        except InputError as error:
            warn(str(error))
            continue
        except ConflictError as error:
            warn(str(error))
            # Where only a grant was ruled out, the other answers still stand.
            if key in ("a", "u", "e") and request_details.find(ctx, approval.id).approval.status == "pending":
                keys = "".join(key for key in keys if key not in "aue")
                continue
            return True
        say(verdict(decided), "green" if decided.status == "approved" else "red")
        show_undo(request_details.find(ctx, decided.id).grants)
        warn(*status.absences(ctx, decided.run_id) if decided.run_id else ())
        return True
    return False


def _answer(ctx: "Context", question: "Approval") -> bool:
    from tareas.operations.approvals import approvals, questions

    choices = dict(zip("1234567890", question.choices, strict=False))
    keys = choices | {"w": "write an answer", "n": "decline", "s": "skip", "q": "quit"}
    while (key := read_key("".join(keys), "  ".join(f"[{k}] {w}" for k, w in keys.items()))) not in (
        None,
        "q",
    ):
        try:
            if key == "s":
                say("Skipped. It stays pending.")
            elif key == "n":
                say(verdict(approvals.deny(ctx, question.id)), "red")
            else:
                text = choices.get(key or "") or input("Answer: ")
                say(verdict(questions.answer(ctx, question.id, text)), "green")
        except InputError as error:
            warn(str(error))
            continue
        except ConflictError as error:
            warn(str(error))
        return True
    return False


def _typed_rules(approval: "Approval") -> tuple[str, ...]:
    """Each suggestion is put on the line, to be changed."""
    import readline

    say("Give one rule a line, and an empty line to finish.", "dim")
    rules: list[str] = []
    try:
        for offered in chain(approval.suggested_rules, repeat("")):
            readline.set_startup_hook(partial(readline.insert_text, offered))
            if typed := input("Rule: ").strip():
                rules.append(typed)
            elif not offered:
                break
    finally:
        readline.set_startup_hook()
    return tuple(rules)
