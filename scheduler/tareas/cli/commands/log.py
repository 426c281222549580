"""Everything that one run did."""

from typing import Annotated

import typer

from tareas.cli.output.transcripts import Journal, show_head, show_outcome
from tareas.cli.session import SEE_RUNS, ConfigOption, JsonOption, RunArgument, not_a_task, opened
from tareas.cli.wait_for_run import wait_for_end
from tareas.console.output import print_json
from tareas.operations.runs import diffs, full_log


def log_command(
    run: RunArgument,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on printing until the run ends.")
    ] = False,
    full: Annotated[
        bool, typer.Option("--full", help="Also all that the model was given, and whole outputs.")
    ] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show a run's steps, result and cost."""
    with opened(config) as ctx:
        with not_a_task(ctx, run, SEE_RUNS):
            transcript, zone = full_log.transcript(ctx, run, full=full), ctx.settings.timezone
        if as_json:
            print_json(wait_for_end(ctx, transcript.id, full=full) if follow else transcript)
            return
        show_head(transcript, zone, full=full)
        journal = Journal(follow)
        journal.show_news(transcript)
        if follow:
            transcript = wait_for_end(ctx, transcript.id, journal.show_news, full=full)
        diff = diffs.find(ctx, transcript.id)
    show_outcome(transcript, diff, zone)
