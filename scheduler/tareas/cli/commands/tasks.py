"""Showing, pausing, resuming, deleting and undeleting a task."""

import json
from collections.abc import Iterator
from typing import Annotated

import typer

from tareas.cli.output.states import task_state
from tareas.cli.output.tables import Cell, details
from tareas.cli.session import ConfigOption, JsonOption, TaskArgument, opened
from tareas.console.output import print_json, quote, say, warn
from tareas.errors import InputError
from tareas.operations import tasks
from tareas.operations.definitions import chains
from tareas.operations.runs import spending
from tareas.operations.runs.spending import Spend
from tareas.operations.tasks import Summary
from tareas.operations.transfer import after_restore
from tareas.operations.webhooks import managing
from tareas.records import Task
from tareas.task.definition import FIELDS
from tareas.task.engines import engine_of
from tareas.text import counted, quoted, short
from tareas.text.money import usage
from tareas.text.times import dated, moment

_FATE_OF_CHANGES = {
    "on_success": "applied only if the run succeeds",
    "review": "applied only once you approve the diff",
    "none": "thrown away when the run ends",
}
_SOURCES = {"config": "the config file", "person": "a person", "agent": "an agent"}
_SHOWN_APART = (
    "name",
    "schedule",
    "prompt",
    "timezone",
    "trusted",
    "oneshot",
    "precheck",
    "verify",
    "after",
    "after_on",
)
_OUTCOMES = {"success": "on success", "failure": "on failure", "any": "on success or failure"}
Rows = Iterator[tuple[str, Cell | None]]


def show_command(task: TaskArgument, as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Show a task, with what it has cost and will cost."""
    with opened(config) as ctx:
        summary = tasks.summary(ctx, task)
        found = summary.task
        spend = spending.spend(ctx, found.id)
        webhook_url = managing.url_of(ctx, found.id)
    if as_json:
        print_json(found.model_dump(mode="json") | {"spend": spend})
        return
    say(found.name, "bold")
    details(
        [
            *_identity(found),
            ("File", summary.config_path),
            *overview(summary),
            ("Webhook", webhook_url),
            *_history(found, spend),
            *_options(found),
        ]
    )
    for label, text, is_command in (
        ("Precheck", found.precheck, True),
        ("Prompt", found.prompt, not engine_of(found.model).has_agent),
        ("Verify", found.verify, True),
    ):
        if text:
            say(label, "dim")
            quote(text, exact=is_command)
    warn(*summary.other_warnings)


def pause_command(task: TaskArgument, as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Stop a task from firing. A run under way goes on."""
    with opened(config) as ctx:
        paused = tasks.pause(ctx, task)
    if as_json:
        print_json(paused)
    else:
        say(f"Paused {title(paused)}.")


def resume_command(
    task: Annotated[
        str | None, typer.Argument(metavar="TASK", help="A task's name, id or id prefix.")
    ] = None,
    restored: Annotated[
        bool,
        typer.Option("--restored", help="Every repeating task that a restore paused, unless it had a run."),
    ] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Start a paused task again, counting from now."""
    if restored == (task is not None):
        raise InputError("Give either a TASK or --restored.")
    if task is None:
        _resume_restored(as_json, config)
        return
    with opened(config) as ctx:
        resumed = tasks.resume(ctx, task)
    if as_json:
        print_json(resumed)
        return
    say(f"Resumed {title(resumed)}.")
    if resumed.next_run_at:
        say(f"Next run: {dated(resumed.next_run_at, resumed.timezone)}")
    elif resumed.ended:
        warn("The task has ended. To let it go on, edit its ends or max_runs.")


def _resume_restored(as_json: bool, config: ConfigOption) -> None:
    with opened(config) as ctx:
        done = after_restore.resume_repeating(ctx)
    if as_json:
        print_json(done)
        return
    say(f"Resumed {counted(len(done.resumed), 'task')}.")
    if done.waiting:
        say(
            f"Left {counted(len(done.waiting), 'task')} paused, to repeat no run and undo no change.",
            "yellow",
        )
        say("  Check each of: tareas list --state attention")


def delete_command(task: TaskArgument, as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Delete a task, and cancel its unfinished runs."""
    with opened(config) as ctx:
        deleted, kept = tasks.delete(ctx, task), ctx.settings.scheduler.history
    if as_json:
        print_json(deleted)
    else:
        say(f"Deleted {title(deleted)}.")
        say(f"To undo that within {kept}: tareas undelete {short(deleted.id)}", "dim")
    if deleted.followers:
        warn(chains.left_behind(deleted.name, deleted.followers))


def undelete_command(task: TaskArgument, as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Bring back a removed task, with its id, pause, webhook and memory."""
    with opened(config) as ctx:
        summary = tasks.undelete(ctx, task)
    if as_json:
        print_json(summary.task)
    else:
        say(f"Brought back {title(summary.task)}.")
        details([("Status", task_state(summary.task)), *overview(summary)])
    warn(*summary.warnings)


def title(task: Task) -> str:
    return f'task "{task.name}" ({short(task.id)})'


def overview(summary: Summary) -> Rows:
    """When the task runs, and what it may do."""
    task, times = summary.task, summary.next
    yield "Schedule", summary.description
    yield "After", task.after and f"{quoted(task.after)}, {_OUTCOMES[task.after_on]}"
    for number, follower in enumerate(task.followers):
        yield (
            "" if number else "Followed by",
            f"{quoted(follower.name)} ({short(follower.id)}), {_OUTCOMES[follower.after_on]}",
        )
    yield "Cron", task.cron
    yield "Time zone", task.timezone
    if not times and task.after and task.status == "active":
        yield "Next run", "none by the clock"
    elif not times:
        yield "Next run", "none while it is paused" if task.status == "paused" else "none"
    else:
        yield "Next runs" if times[1:] else "Next run", dated(times[0], task.timezone)
        yield from (("", moment(at, task.timezone)) for at in times[1:])
    yield "One-shot", "removes itself after its run" if task.oneshot else None
    yield "Commands", _what_asks(task)
    yield "", "but they ask in a run that has a webhook's text" if summary.trust_is_limited else None
    yield "Changes", _FATE_OF_CHANGES.get(task.writes)


def _what_asks(task: Task) -> str:
    if not task.trusted:
        return "each needs approval, unless a rule covers it" if task.allow else "each needs approval"
    guards = " or ".join(name for name in ("always_ask", "outside_sandbox") if getattr(task, name))
    return "trusted: they run without asking" + (f", unless {guards} names them" if guards else "")


def _identity(task: Task) -> Rows:
    yield "ID", task.id
    yield "Status", task_state(task)
    yield from (("", trouble.reason) for trouble in task.troubles)
    yield "", "Decide with `tareas review`." if task.blocked else None
    yield "Created", f"{moment(task.created_at, task.timezone)}, by {_SOURCES[task.source]}"
    yield "Owner", task.owner
    yield "Written as", task.schedule


def _history(task: Task, spend: Spend) -> Rows:
    for label, at in (("Last run", task.last_run_at), ("Last success", task.last_success_at)):
        yield label, dated(at, task.timezone) if at else "never"
    yield "Last 30 days", usage(spend.tokens, spend.cost, spend.unpriced)
    if spend.monthly_tokens is None:
        yield "Next 30 days", "no projection until a run has ended"
    else:
        yield "Next 30 days", f"about {usage(spend.monthly_tokens, spend.monthly_cost, spend.unpriced)}"


def _options(task: Task) -> Rows:
    for name, value in task.written().items():
        if name not in _SHOWN_APART:
            words = ", ".join(value) or "none" if isinstance(value, list) else str(value)
            if FIELDS[name].kind.long:
                # A rule can hold commas.
                entries = FIELDS[name].kind.text(value).split("\n")
                words = ", ".join(json.dumps(entry, ensure_ascii=False) for entry in entries)
            yield name.replace("_", " ").capitalize(), "yes" if value is True else words
