"""Backing the database up, and restoring it."""

from typing import Annotated

import typer

from tareas.cli.output.grant_lines import grant_line
from tareas.cli.session import ConfigOption, JsonOption, opened
from tareas.console.output import print_json, say
from tareas.operations.transfer import backups
from tareas.operations.transfer.after_restore import Waiting
from tareas.operations.transfer.backups import Allowed, Backup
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
    replace: Annotated[
        bool,
        typer.Option(
            "--replace", help="Replace a database that has rows. What it no longer allows stays so."
        ),
    ] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Load a backup into a SQLite or PostgreSQL database."""
    with opened(config, point_out=True, migrate=False) as ctx:
        loaded = backups.restore(ctx, file, replace=replace)
    if as_json:
        print_json(loaded)
    else:
        say(f"Restored {_contents(loaded)} into {ctx.db.label}.", "green")
        if loaded.kept:
            say(f"The database that it replaced is kept in {loaded.kept}.")
        if loaded.ended:
            say("People, their tokens and webhooks' secrets stay as they were before the restore.")
            _say_allowed("These had ended since the backup, and have not come back:", loaded.ended)
        elif _say_allowed(
            "These are back, even if they were ended or replaced after the backup:", loaded.allowed
        ):
            say("End any that should not be, before you start Tareas:", "yellow")
            say("  tareas people remove NAME, or tareas people edit NAME --new-token")
            say("  tareas revoke GRANT")
            say("  tareas edit TASK --no-trusted, or --allow RULE for each rule that stays")
            say("  tareas webhook TASK --rotate, or --remove")
        _say_what_waits(loaded.waiting)


def _say_allowed(heading: str, allowed: Allowed) -> bool:
    """Every one, since each is for the owner to judge. Returns whether there was any."""
    lines = [f"Person {quoted(person.name)}, {person.role}" for person in allowed.people]
    lines += map(grant_line, allowed.grants)
    lines += [f"Rule of {quoted(each.task_name)}: allow {quoted(each.rule)}" for each in allowed.rules]
    lines += [f"Trust of {quoted(task.name)}" for task in allowed.trusted]
    lines += [f"Webhook of {quoted(task.name)}" for task in allowed.webhooks]
    if lines:
        say(heading, "yellow")
    for line in lines:
        say(f"  {line}")
    return bool(lines)


def _say_what_waits(waiting: Waiting) -> None:
    if not (waiting.tasks or waiting.requests):
        say("Nothing is left unfinished or has fallen due since the backup, so no task was paused.")
        return
    say("What may have run or changed after the backup waits for you. Check whether it did.", "yellow")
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
