"""Importing and exporting tasks."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tareas.cli.output.tables import table
from tareas.cli.session import ConfigOption, JsonOption, opened
from tareas.console.output import print_json, say, warn
from tareas.operations.transfer import exporting, importing
from tareas.operations.transfer.importing import ImportReport
from tareas.text import counted, short
from tareas.text.files import read_text
from tareas.text.private_files import make_output_private


def import_command(
    format: Annotated[str, typer.Argument(metavar="FORMAT", help="crontab, openclaw, hermes or tareas.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="The file of jobs; - is standard input.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what it would do, and store nothing.")
    ] = False,
    trusted: Annotated[
        bool, typer.Option("--trusted", help="Let the new tasks run commands without asking.")
    ] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Bring in a file's jobs as paused tasks."""
    path = None if file == "-" else Path(file)
    with opened(config, point_out=True) as ctx:
        text = read_text(path)
        report = importing.import_tasks(ctx, format, text, file=path, dry_run=dry_run, trusted=trusted)
    if as_json:
        print_json(report)
    else:
        _show(report)


def _show(report: ImportReport) -> None:
    added = report.added
    if added:
        say(
            f"{'Would import' if report.dry_run else 'Imported'} {counted(len(added), 'task')}, paused.",
            "bold",
        )
        rows = (
            [
                "-" if report.dry_run else short(t.id),
                t.name,
                t.schedule,
                t.timezone,
                "yes" if t.trusted else "no",
            ]
            for t in added
        )
        table(["ID", "Name", "Schedule", "Time zone", "Trusted"], rows, cut=["Name"], wrap=["Schedule"])
    else:
        say("Nothing to add." if report.existing or report.left_out else "The file holds no jobs.", "bold")
    if report.existing:
        say(f"Already here: {counted(len(report.existing), 'task')}.")
    for title, lines in (("Left out:", report.left_out), ("Worth checking:", report.warnings)):
        if lines:
            say()
            say(title, "bold yellow")
        for line in lines:
            say(f"- {line}")
    if added and not report.dry_run:
        say()
        say(
            "Try one with `tareas run ID --wait`. Switch it off where it came from, then `tareas resume ID`.",
            "dim",
        )


def export_command(
    tasks: Annotated[
        list[str] | None, typer.Argument(metavar="[TASK]...", help="Names, ids or id prefixes. Default: all.")
    ] = None,
    with_secrets: Annotated[
        bool, typer.Option("--with-secrets", help="Keep the secrets, so that nothing is lost.")
    ] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Print tasks as TOML. Secrets are left out unless you ask for them."""
    with opened(config, point_out=True) as ctx:
        written = exporting.export(ctx, tasks or (), with_secrets=with_secrets)
    make_output_private()
    if as_json:
        print_json(written)
        return
    # TOML is UTF-8, whatever the locale.
    sys.stdout.buffer.write(written.toml.encode())
    sys.stdout.buffer.flush()
    warn(*written.warnings)
