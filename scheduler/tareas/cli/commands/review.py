"""Walks a person through the pending approvals, one key each."""

import sys
from functools import partial
from itertools import chain, repeat

from tareas.cli.commands.approvals import show_asked, show_denial_term, show_rerun, show_suggestion, show_undo
from tareas.cli.output.steps import show_end, show_start
from tareas.cli.output.tables import details
from tareas.cli.session import ConfigOption, opened
from tareas.console.key_press import read_key
from tareas.console.output import quote, say, warn
from tareas.errors import ConflictError, InputError
from tareas.operations.approvals import approvals, pending_approvals, request_details
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.approvals.kinds.kind import Choice
from tareas.operations.approvals.request_details import RequestDetails
from tareas.operations.context import Context
from tareas.operations.health import status
from tareas.operations.paging import each
from tareas.records import Approval
from tareas.text import clip, short, visible
from tareas.text.times import relative

_GRANTS = ("always", "rules", "read_only")
_PROMPT_SHOWN = 4000
_STEP_SHOWN = 600


def review_command(config: ConfigOption = None) -> None:
    """Go through the pending approvals, one key each."""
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
                    show_request(request, whole=True)
                    if not decide(ctx, request):
                        return
                    say()
            seen.update(fresh)
        left = pending_approvals.count(ctx)
    say(f"Done, with {left:,} still pending." if left else "Nothing waits for approval.")


def show_request(request: RequestDetails, *, whole: bool = False) -> None:
    """The command comes last, next to the question."""
    approval, kind = request.approval, kind_of(request.approval)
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
        elif kind.expects_reason and not request.scripted:
            say("The agent gave no reason.", "dim")
    details(
        [
            ("Approval", short(approval.id)),
            ("Asked", f"{relative(approval.created_at)}; expires {relative(approval.expires_at)}"),
            ("Schedule", request.schedule),
            ("Folder", approval.workdir and visible(approval.workdir)),
            (
                "Sandbox",
                ("yes" if request.sandbox else "no") if kind.shows_sandbox and approval.run_id else None,
            ),
            ("Hosts", (", ".join(request.hosts) or None) if request.sandbox and approval.run_id else None),
            ("Secrets", ", ".join(request.secrets) or None),
            ("Worker's variables", ", ".join(request.env) or None),
        ]
    )
    show_asking(request, whole=whole)


def show_asking(request: RequestDetails, *, whole: bool) -> None:
    approval, kind = request.approval, kind_of(request.approval)
    say(f"It {kind.asks}:", "bold")
    show_asked(approval, request.diffs.get(approval.id), whole=whole)
    show_suggestion(approval)
    for other in _others(request):
        when = "After" if (other.position or 0) > (approval.position or 0) else "Before"
        say(f"{when} that, it {kind_of(other).asks}:", "bold")
        show_asked(other, request.diffs.get(other.id), whole=whole)
    if kind.warning:
        say(kind.warning, "yellow")


def _others(request: RequestDetails) -> list[Approval]:
    return [a for a in request.batch if a.status == "pending" and a.id != request.approval.id]


def decide(ctx: Context, request: RequestDetails) -> bool:
    """False when the person wants to stop."""
    approval = request.approval
    choices = [*kind_of(approval).all_choices(), Choice("skip", "s", "skip"), Choice("quit", "q", "quit")]
    if _others(request):
        choices.insert(1, Choice("together", "t", "approve all together"))
    while True:
        keys = {choice.key: choice for choice in choices}
        key = read_key("".join(keys), "  ".join(f"[{choice.key}] {choice.words}" for choice in choices))
        chosen = keys[key or "q"]
        name, text = chosen.name, chosen.text
        if name == "skip":
            say("Skipped. It stays pending.")
        if name in ("skip", "quit"):
            return name == "skip"
        if chosen.prompt:
            text = _typed_rules(text) if name == "rules" else input(f"{chosen.prompt}: ")
        if name in ("rules", "deny_for") and not text:
            continue
        try:
            decision = approvals.choose(ctx, approval.id, name, text)
        except InputError as error:
            warn(str(error))
            continue
        except ConflictError as error:
            warn(str(error))
            # Where only a grant was ruled out, the other answers still stand.
            if name in _GRANTS and request_details.find(ctx, approval.id).approval.status == "pending":
                choices = [choice for choice in choices if choice.name not in _GRANTS]
                continue
            return True
        if decision.rerun:
            show_rerun(decision.rerun)
            return True
        decided = decision.approval
        warn(*decision.warnings)
        say(kind_of(decided).verdict(), "green" if decided.status == "approved" else "red")
        show_undo(decision.grants)
        show_denial_term(decided)
        warn(*status.absences(ctx, decided.run_id) if decided.run_id else ())
        return True


def _typed_rules(suggested: str) -> str:
    """Each suggestion is put on the line, to be changed."""
    import readline

    say("Give one rule a line, and an empty line to finish.", "dim")
    rules: list[str] = []
    try:
        for offered in chain(suggested.splitlines(), repeat("")):
            readline.set_startup_hook(partial(readline.insert_text, offered))
            if typed := input("Rule: ").strip():
                rules.append(typed)
            elif not offered:
                break
    finally:
        readline.set_startup_hook()
    return "\n".join(rules)
