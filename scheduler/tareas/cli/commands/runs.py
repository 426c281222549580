"""Starting, listing, cancelling and explaining runs."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Annotated

import typer

from tareas.cli.output.states import run_style
from tareas.cli.output.tables import Cell, foot, table
from tareas.cli.run_input import InputFileOption, InputOption, input_from
from tareas.cli.session import (
    SEE_RUNS,
    ConfigOption,
    JsonOption,
    LimitOption,
    RunArgument,
    TaskArgument,
    TaskFilter,
    not_a_task,
    opened,
)
from tareas.cli.wait_for_run import wait_for_end
from tareas.console.output import (
    complain,
    out,
    print_json,
    print_json_array,
    quote_markdown,
    remark,
    say,
    warn,
)
from tareas.errors import NotFoundError
from tareas.operations import tasks
from tareas.operations.context import Context
from tareas.operations.health import status
from tareas.operations.paging import each
from tareas.operations.runs import replies, retries, runs, why
from tareas.operations.runs.reports import report_in
from tareas.operations.runs.searches import search_for
from tareas.records import Run, Transcript
from tareas.records.causes import cause_tag, why_untrusted
from tareas.schedules import zone_named
from tareas.text import counted, prose, short
from tareas.text.markdown import to_words
from tareas.text.money import dollars
from tareas.text.times import moment, stamp
from tareas.text.words import passage

_PAGE = 20
_GIST = 160
_Wait = Annotated[bool, typer.Option("--wait", help="Print the result. Exit 1 unless the run succeeds.")]
_Search = Annotated[
    str | None, typer.Option(metavar="WORDS", help="Only results that have all of these words.")
]
_Since = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help='Only runs that ended from then on, such as "monday" or "7d".'),
]
_Until = Annotated[
    str | None, typer.Option(metavar="WHEN", help="Only runs that ended by then. A day counts whole.")
]


def run_command(
    task: TaskArgument,
    text: InputOption = None,
    file: InputFileOption = None,
    wait: _Wait = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> int:
    """Run a task now. Its schedule stays as it is."""
    text = input_from(text, file)
    with opened(config) as ctx:
        return _follow(ctx, runs.start(ctx, task, text=text), wait, as_json)


def retry_command(
    run: RunArgument, wait: _Wait = False, as_json: JsonOption = False, config: ConfigOption = None
) -> int:
    """Start a new run of a finished run's definition and input."""
    with opened(config) as ctx:
        with not_a_task(ctx, run, SEE_RUNS):
            started = retries.retry(ctx, run)
        if retries.is_outdated(ctx, started.id):
            warn("The task has changed since. This run has the earlier prompt and options.")
        return _follow(ctx, started, wait, as_json)


def reply_command(
    run: RunArgument,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What to say, in quotes.")],
    wait: _Wait = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> int:
    """Start a run that continues a run's conversation."""
    with opened(config) as ctx:
        with not_a_task(ctx, run, SEE_RUNS):
            started = replies.reply(ctx, run, text)
        return _follow(ctx, started, wait, as_json)


def _follow(ctx: Context, run: Run, wait: bool, as_json: bool) -> int:
    queued = f'Queued run {short(run.id)} of "{run.task_name}".'
    warn(*filter(None, [why_untrusted(run)]))
    if wait:
        remark(queued)
        ended = wait_for_end(ctx, run.id)
        run = runs.get(ctx, ended.id)
    if as_json:
        print_json(run)
    elif wait:
        _print_result(ended)
    else:
        say(f"{queued} Follow it with: tareas log {short(run.id)} --follow")
    if not wait:
        warn(*filter(None, [run.reason]), *status.absences(ctx, run.id))
    return int(wait and run.status != "succeeded")


def _print_result(run: Transcript) -> None:
    report = report_in(run)
    if run.output and report.is_markdown and not report.printed:
        quote_markdown(run.output, margin=False)
    elif run.output:
        print(prose(run.output).rstrip("\n"), flush=True)
    if run.files:
        remark(f"It attached {counted(len(run.files), 'file')}: tareas files {short(run.id)}")
    if run.status == "succeeded":
        tell, verb = remark, "succeeded"
    else:
        tell, verb = complain, run.status if run.status == "failed" else f"was {run.status}"
    first, *further = f"Run {short(run.id)} {verb}. {run.reason or ''}".strip().splitlines()
    for line in (first, *(f"  {line}" for line in further)):
        tell(line)


def runs_command(
    task: TaskFilter = None,
    search: _Search = None,
    since: _Since = None,
    until: _Until = None,
    limit: LimitOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List runs and their results, newest first."""
    with opened(config) as ctx:
        wanted = search_for(search, since, until, zone_named(ctx.settings.timezone))
        listing = partial(runs.listing, ctx, task=task, wanted=wanted)
        if as_json:
            print_json_array(each(listing, limit))
            return
        page, zone = listing(limit=limit or _PAGE), ctx.settings.timezone
    if not page.items:
        say("No run matches." if wanted else "No runs yet.")
        return
    rows = [_row(run, zone, wanted.words) for run in page.items]
    roomy = not out.is_terminal or out.width >= 110
    # When one task is listed, leave out its name, which makes room for tokens and cost.
    left_out = {"Task"} if task else set() if roomy else {"Tokens", "Cost"}
    if not any(run.tokens or run.cost is None for run in page.items):
        left_out |= {"Tokens", "Cost"}
    headers = [header for header in rows[0] if header not in left_out]
    table(headers, ([row[header] for header in headers] for row in rows), cut=("Task", "Result"))
    foot(page, zone)
    say("The whole of a run: `tareas log ID`.", "dim")


def _row(run: Run, zone: str, sought: Sequence[str]) -> dict[str, Cell]:
    parts = [run.reason, run.output] if run.status == "succeeded" else [run.reason or run.output]
    told = " ".join(filter(None, parts))[: 20 * _GIST]
    # A listed run does not name its model, but only a model uses tokens.
    if out.is_terminal and run.tokens and run.status == "succeeded":
        told = to_words(told)
    said = "\n".join(filter(None, [run.reason, run.output, run.message]))
    if found := passage(said, sought, before=12, after=_GIST):
        told = "".join(found)
    gist = "(nothing to report)" if run.quiet else re.sub(r"[ \t\n]+", " ", prose(told)).strip()
    tags = ", ".join(
        filter(None, [cause_tag(run), "input" if run.has_input else "", "late" if run.late else ""])
    )
    return {
        "ID": short(run.id),
        "Task": run.task_name,
        "Due": stamp(run.due_at, zone),
        "Status": (run.status, run_style(run.status)),
        "Tokens": f"{run.tokens:,}" if run.tokens or run.cost is not None else "unknown",
        "Cost": dollars(run.cost),
        "Result": (f"({tags}) " if tags else "") + (gist if len(gist) <= _GIST else gist[:_GIST] + "…"),
    }


def cancel_command(run: RunArgument, as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Cancel an unfinished run, and end its command."""
    with opened(config) as ctx, not_a_task(ctx, run, SEE_RUNS):
        cancelled = runs.cancel(ctx, run)
    if as_json:
        print_json(cancelled)
    else:
        say(f'Cancelled run {short(cancelled.id)} of "{cancelled.task_name}".')


def why_command(
    task: TaskArgument,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="WHEN",
            help='Such as "yesterday 9am", in the task\'s zone. Default: its last slot or run.',
        ),
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Explain what a task did, or did not do, at a moment."""
    with opened(config) as ctx:
        found = why.why(ctx, task, at)
        try:
            zone = tasks.get(ctx, found.task_id).timezone
        except NotFoundError:
            zone = ctx.settings.timezone
    if as_json:
        print_json(found)
        return
    run, verdict = found.run, found.verdict.replace("_", " ")
    if verdict == "ran" and run and run.status != "succeeded":
        verdict = run.status
    say(f"{moment(found.at, zone)}: {verdict}", "bold")
    for at_line, line in enumerate(found.explanation.splitlines()):
        say(f"  {line}" if at_line else line)
