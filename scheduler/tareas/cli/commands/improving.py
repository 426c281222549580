"""Improving a task: a trial of it, and its note."""

import sys
from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from tareas.cli.commands import review
from tareas.cli.commands.defining import PromptFileOption, PromptOption, prompt_from
from tareas.cli.output.transcripts import Journal, show_head, show_outcome
from tareas.cli.run_input import InputFileOption, InputOption, input_from
from tareas.cli.session import ConfigOption, JsonOption, TaskArgument, opened
from tareas.cli.wait_for_run import wait_for_end
from tareas.console.output import print_json, quote, remark, say
from tareas.errors import ConflictError, InputError
from tareas.operations.approvals import request_details
from tareas.operations.context import Context
from tareas.operations.runs import diffs, runs, trials
from tareas.operations.tasks import notes
from tareas.records import Approval
from tareas.records.causes import TRIAL


def try_command(
    task: TaskArgument,
    prompt: PromptOption = None,
    prompt_file: PromptFileOption = None,
    model: Annotated[str | None, typer.Option("--model", metavar="MODEL", help="The model to try.")] = None,
    text: InputOption = None,
    file: InputFileOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> int:
    """Try a task or a change to it. Commands are real; no channel is told."""
    if prompt_file == file == "-":
        raise InputError("Only one of the prompt and the input can come from standard input.")
    given = {"prompt": prompt_from(prompt, prompt_file), "model": model}
    changes = {name: value for name, value in given.items() if value is not None}
    with opened(config) as ctx:
        run = runs.transcript(ctx, trials.start(ctx, task, changes, text=input_from(text, file)).id)
        wait = partial(wait_for_end, ctx, run.id, leave=partial(_cancel, ctx, run.id))
        if as_json:
            remark(TRIAL)
            print_json(run := wait())
        else:
            show_head(run, zone := ctx.settings.timezone)
            is_at_hand = sys.stdin and sys.stdin.isatty()
            run = wait(Journal(True).show_news, decide=partial(_decide, ctx) if is_at_hand else None)
            show_outcome(run, diffs.find(ctx, run.id), zone)
    return int(run.status != "succeeded")


def _decide(ctx: Context, approval: Approval) -> None:
    request = request_details.find(ctx, approval.id)
    # One answer can settle the others that were asked with it.
    if request.approval.status != "pending":
        return
    if approval.reason:
        say("Reason", "dim")
        quote(approval.reason)
    review.show_asking(request, whole=True)
    if not review.decide(ctx, request):
        raise KeyboardInterrupt


def _cancel(ctx: Context, run_id: str) -> None:
    with suppress(ConflictError):
        runs.cancel(ctx, run_id)
        remark("The trial is cancelled.")


def note_command(
    task: TaskArgument,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="A new note, in quotes.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove the note.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show or replace the note that a task's agent reads in each run."""
    if clear and text is not None:
        raise InputError("Give a new note or --clear, not both.")
    if text is not None and not text.strip():
        raise InputError("The new note is empty. To remove the note, use --clear.")
    with opened(config) as ctx:
        note = notes.replace(ctx, task, text or "") if clear or text else notes.get(ctx, task)
    if as_json:
        print_json(note)
        return
    if note.text:
        say("The note is now" if text else "Note", "dim")
        quote(note.text)
    else:
        say("The task has no note.")
    if note.webhook_text:
        say("In its place, runs with a webhook's text read", "dim")
        quote(note.webhook_text)
