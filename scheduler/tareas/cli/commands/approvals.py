"""Listing the pending approvals, and deciding on one."""

import shlex
from functools import partial
from typing import Annotated

import typer

from tareas.cli.output.diffs import show_diff
from tareas.cli.output.tables import foot
from tareas.cli.session import SEE_APPROVALS, ConfigOption, JsonOption, LimitOption, not_a_task, opened
from tareas.console.output import out, print_json, print_json_array, quote, say, warn
from tareas.errors import InputError
from tareas.operations.approvals import approvals, questions, reruns
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.health import status
from tareas.operations.paging import each
from tareas.operations.runs import diffs
from tareas.records import Approval, Diff, Grant, Run
from tareas.records.permits import BEFORE_EDIT, coverage, how_it_ended, read_only_offer
from tareas.text import clip, counted, one_line, quoted, short, visible
from tareas.text.times import relative

_PAGE = 20
_ApprovalArgument = Annotated[str, typer.Argument(metavar="ID", help="An approval's id or id prefix.")]


def approvals_command(
    limit: LimitOption = None, as_json: JsonOption = False, config: ConfigOption = None
) -> None:
    """List the pending approvals, oldest first."""
    with opened(config) as ctx:
        if as_json:
            print_json_array(each(partial(approvals.pending, ctx), limit))
            return
        page = approvals.pending(ctx, limit=limit or _PAGE)
        shown = {a.id: diffs.find(ctx, a.run_id, a.digest) for a in page.items if a.run_id and a.digest}
    if not page.items:
        say("Nothing waits for approval.")
        return
    firsts: dict[object, Approval] = {}
    for approval in page.items:
        say(f'{short(approval.id)}  "{approval.task_name}" {kind_of(approval).asks}:', "bold")
        show_asked(approval, shown.get(approval.id))
        if approval.reason:
            say(f"  Its reason: {one_line(clip(approval.reason, 300))}", "dim")
        show_suggestion(approval)
        first = firsts.setdefault((approval.run_id or approval.id, approval.created_at), approval)
        if first is approval:
            if approval.agent_words:
                say("  The agent wrote:", "dim")
                quote(approval.agent_words)
            show_last_output(approval)
            say(f"  Asked {relative(approval.created_at)}; expires {relative(approval.expires_at)}.", "dim")
        else:
            say(f"  Asked with {short(first.id)}, and runs after it. --together approves them all.", "dim")
        say()
    foot(page)
    say("Answer with `tareas review`, `tareas approve ID` or `tareas deny ID`.", "dim")
    if any(kind_of(approval).takes_answer for approval in page.items):
        say("For a question, use `tareas answer ID TEXT`.", "dim")


def approve_command(
    approval: _ApprovalArgument,
    always: Annotated[
        bool,
        typer.Option("--always", help="Also grant this exact command, or for fetch its host, to this task."),
    ] = False,
    rules: Annotated[
        list[str] | None,
        typer.Option(
            "--rule", metavar="RULE", help='Also grant a rule, such as "git show <hash>". Repeatable.'
        ),
    ] = None,
    read_only: Annotated[
        bool,
        typer.Option(
            "--read-only",
            help="Run this command, and grant every later one, in a sandbox that keeps nothing.",
        ),
    ] = False,
    lasting: Annotated[
        str | None,
        typer.Option("--for", metavar="DURATION", help="End the grant after so long, such as 30d."),
    ] = None,
    rest_of_run: Annotated[
        bool, typer.Option("--rest-of-run", help="Also approve this run's later commands.")
    ] = False,
    together: Annotated[
        bool, typer.Option("--together", help="Also approve the requests that were made with this one.")
    ] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Approve a request."""
    if lasting is not None and not (always or rules or read_only):
        raise InputError("--for says how long a grant lasts, so it needs --always, --rule or --read-only.")
    with opened(config) as ctx, not_a_task(ctx, approval, SEE_APPROVALS):
        decision = approvals.approve(
            ctx,
            approval,
            always=always,
            rules=rules or (),
            lasting=lasting,
            rest_of_run=rest_of_run,
            together=together,
            read_only=read_only,
        )
        approved = decision.approval
        if as_json:
            print_json(approved)
        else:
            say(kind_of(approved).verdict(lasting))
            for each_one in (approved, *decision.others):
                show_asked(each_one)
            show_undo(decision.grants)
        warn(*decision.warnings, *status.absences(ctx, approved.run_id) if approved.run_id else ())


def deny_command(
    approval: _ApprovalArgument,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Tell the agent why.")] = None,
    lasting: Annotated[
        str | None,
        typer.Option(
            "--for", metavar="DURATION", help="Do not ask about the same again for so long, such as 2h."
        ),
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Deny a request. The agent is told."""
    with opened(config) as ctx, not_a_task(ctx, approval, SEE_APPROVALS):
        denied = approvals.deny(ctx, approval, reason, lasting=lasting)
    if as_json:
        print_json(denied)
    elif lasting is not None and not denied.denied_until:
        say(f'Denied, and "{denied.task_name}" can ask about it again:')
        show_asked(denied)
    else:
        say(kind_of(denied).verdict())
        show_asked(denied)
        show_denial_term(denied)


def rerun_command(
    approval: _ApprovalArgument, as_json: JsonOption = False, config: ConfigOption = None
) -> None:
    """Give up a request from before an edit, and run the task as it is now."""
    with opened(config) as ctx, not_a_task(ctx, approval, SEE_APPROVALS):
        run = reruns.rerun(ctx, approval)
        if as_json:
            print_json(run)
        else:
            show_rerun(run)
        warn(*status.absences(ctx, run.id))


def answer_command(
    question: _ApprovalArgument,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="One of its choices, or anything else.")],
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Answer a run's question."""
    with opened(config) as ctx, not_a_task(ctx, question, SEE_APPROVALS):
        answered = questions.answer(ctx, question, text)
        if as_json:
            print_json(answered)
        else:
            say(kind_of(answered).verdict())
        warn(*status.absences(ctx, answered.run_id or ""))


def show_denial_term(denied: Approval) -> None:
    if denied.denied_until:
        say(f"It can next ask about this {relative(denied.denied_until)}.")
        say(f"To let it ask sooner: tareas deny {short(denied.id)} --for 0s", "dim")


def show_rerun(run: Run) -> None:
    say(f'Withdrawn. "{run.task_name}" starts again as it is now, in run {short(run.id)}.')


def show_undo(grants: list[Grant]) -> None:
    for grant in grants:
        rule = f" the rule {quoted(grant.command)}" if grant.kind == "rule" else " the grant"
        say(f"To undo{rule}: tareas revoke {short(grant.id)}", "dim")


def show_last_output(approval: Approval) -> None:
    if approval.last_command is not None:
        say(f"  Its last command {how_it_ended(approval)}: {visible(approval.last_command)}", "dim")
        if approval.last_output:
            quote(approval.last_output)


def show_suggestion(approval: Approval) -> None:
    for choice in approval.choices:
        say(f"  - {choice}")
    if approval.before_edit:
        say(f"  {BEFORE_EDIT} To run it as it is now: tareas rerun {short(approval.id)}", "yellow")
    if approval.origin:
        say(f"  {approval.origin}", "yellow")
    if approval.why:
        say(f"  {approval.why}", "yellow" if approval.run_id is None or approval.once_only else "dim")
    if approval.read_only_paths:
        say(f"  {read_only_offer(approval, '--read-only')}", "cyan")
    if approval.suggested_rules:
        flags = " ".join(f"--rule {shlex.quote(rule)}" for rule in approval.suggested_rules)
        say(f"  Suggested: {visible(flags)}", "cyan")
        say(f"  {coverage(approval)}", "dim")


def show_asked(approval: Approval, diff: "Diff | None" = None, *, whole: bool = False) -> None:
    if not (diff and kind_of(approval).text_is_summary):
        _show_text(approval)
    if diff:
        show_diff(diff, approval.run_id, whole=whole)


def _show_text(approval: Approval) -> None:
    """A question as it was written. A command whole, and then whatever about it is easy to miss."""
    command = approval.command
    if kind_of(approval).takes_answer:
        quote(command, "bold cyan")
        return
    quote(command, "bold cyan", exact=True)
    if approval.variables:
        say("  With the variables:", "dim")
        quote("\n".join(approval.variables), exact=True)
    lines = command.split("\n")
    if any(visible(line) != line for line in lines):
        say("  It holds invisible characters, spelled out above with a backslash.", "yellow")
    if len(lines) + len(command) // out.width > 12 and not kind_of(approval).text_is_summary:
        size = f"{counted(len(lines), 'line')} and {counted(len(command), 'character')}"
        say(f"  It has {size}: read it from its start.", "yellow")
