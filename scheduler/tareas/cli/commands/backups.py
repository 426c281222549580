"""Backing the database up, and restoring it."""

from typing import Annotated

import typer

from tareas.cli.session import ConfigOption, JsonOption, opened
from tareas.console.output import print_json, say
from tareas.operations.transfer import backups
from tareas.operations.transfer.after_restore import Waiting
from tareas.operations.transfer.backups import Backup
from tareas.text import counted, quoted, short

_MOST_NAMED = 20


def backup_command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The file to write. It must not exist.")],
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Write the whole database to one file, even while Tareas runs."""
    with opened(config, point_out=True, migrate=False) as ctx:
        made = backups.back_up(ctx, file)
    if as_json:
        print_json(made)
    else:
        say(f"Wrote {made.path} ({made.size / 1024**2:,.1f} MB): {_contents(made)}.", "green")
        say("The config file, the tokens and the tasks' working folders are not in it.")


def restore_command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file that `tareas backup` wrote.")],
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Load a backup into an empty SQLite or PostgreSQL database."""
    with opened(config, point_out=True, migrate=False) as ctx:
        loaded = backups.restore(ctx, file)
    if as_json:
        print_json(loaded)
    else:
        say(f"Restored {_contents(loaded)} into {ctx.db.label}.", "green")
        _say_what_waits(loaded.waiting)


def _say_what_waits(waiting: Waiting) -> None:
    if not (waiting.tasks or waiting.requests):
        say("Nothing was under way or has fallen due since the backup, so nothing waits for you.")
        return
    say("What may already have run after the backup waits for you. Check whether it did.", "yellow")
    if waiting.tasks:
        say(f"Paused {counted(len(waiting.tasks), 'task')}:")
        for task in waiting.tasks[:_MOST_NAMED]:
            say(f"  {short(task.id)}  {quoted(task.name)}")
        say("  List them with: tareas list --state attention")
        say("  Let the repeating ones go on from their next slot with: tareas resume --restored")
        say("  Let any one go on with: tareas resume TASK")
        say("  For a one-shot that has already run: tareas delete TASK")
    if waiting.runs:
        say(f"Held {counted(waiting.runs, 'run')}. Resuming a task releases its runs.")
        say("  See them with: tareas runs TASK. For one that has already run: tareas cancel RUN")
    if waiting.requests:
        say(f"Asked {counted(waiting.requests, 'request')} anew. The old buttons in chats no longer work.")
        say("  Decide with: tareas review")


def _contents(backup: Backup) -> str:
    people = "1 person" if backup.people == 1 else f"{backup.people:,} people"
    return f"{counted(backup.tasks, 'task')}, {counted(backup.runs, 'run')} and {people}"
