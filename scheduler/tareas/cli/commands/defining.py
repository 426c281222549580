"""Creating and editing a task."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tareas.cli.commands.tasks import overview, title
from tareas.cli.output.tables import details
from tareas.cli.session import ConfigOption, JsonOption, TaskArgument, opened
from tareas.cli.task_flags import OPTIONS, GroupedHelp, given, with_task_flags
from tareas.config.tasks import anchor_paths
from tareas.console.output import print_json, remark, say, warn
from tareas.errors import InputError
from tareas.operations import tasks
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.tasks import Summary
from tareas.text import quoted, short
from tareas.text.files import read_text
from tareas.text.validation_messages import did_you_mean

_NAME = typer.Option("--name", metavar="NAME", help="Short name for people.")
_SCHEDULE = typer.Option(
    "--schedule", metavar="SCHEDULE", help='Cron, or a phrase: "weekdays at 9am", "in 2h".'
)
PromptOption = Annotated[
    str | None, typer.Option("--prompt", metavar="TEXT", help="What the agent is to do.")
]
PromptFileOption = Annotated[
    str | None,
    typer.Option("--prompt-file", metavar="FILE", help="Read the prompt from a file; - is standard input."),
]


def register(app: typer.Typer) -> None:
    for command in (create, edit):
        app.command(cls=GroupedHelp)(with_task_flags(command))


def create(
    name: Annotated[str, _NAME],
    schedule: Annotated[str | None, _SCHEDULE] = None,
    prompt: PromptOption = None,
    prompt_file: PromptFileOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    **options: Any,
) -> None:
    """Create a task, and print when it will run."""
    if schedule is None and options["after"] is None:
        raise InputError("A task needs a schedule. Give --schedule, or --after to follow another task.")
    if prompt is None and prompt_file is None:
        raise InputError("A task needs a prompt. Give --prompt or --prompt-file.")
    values = _values(options, name, schedule, prompt, prompt_file)
    with opened(config, point_out=True) as ctx:
        summary = tasks.create(ctx, values)
    _report("Created" if summary.new else "Already had", summary, as_json)


def edit(
    task: TaskArgument,
    name: Annotated[str | None, _NAME] = None,
    schedule: Annotated[str | None, _SCHEDULE] = None,
    prompt: PromptOption = None,
    prompt_file: PromptFileOption = None,
    reset: Annotated[
        list[str] | None,
        typer.Option("--reset", metavar="OPTION", help="Put a task option back to its default. Repeatable."),
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    **options: Any,
) -> None:
    """Change a task. What you do not name stays."""
    changes = _values(options, name, schedule, prompt, prompt_file)
    changes |= {_to_reset(word, changes): None for word in reset or ()}
    if not changes:
        raise InputError("Nothing to change. Give a flag such as --schedule; see `tareas edit --help`.")
    with opened(config, point_out=True) as ctx:
        summary = tasks.edit(ctx, task, changes)
    _report("Edited", summary, as_json)


def _values(
    options: dict[str, Any], name: str | None, schedule: str | None, prompt: str | None, file: str | None
) -> dict[str, Any]:
    prompt = prompt_from(prompt, file)
    values = given(options | {"name": name, "schedule": schedule, "prompt": prompt})
    return anchor_paths(values, Path.cwd()) if values.keys() & {"workdir", "skills"} else values


def prompt_from(prompt: str | None, file: str | None) -> str | None:
    if prompt is not None and file is not None:
        raise InputError("Give --prompt or --prompt-file, not both.")
    if prompt == "-":
        raise InputError("To read the prompt from standard input, use --prompt-file -.")
    return prompt if file is None else read_text(None if file == "-" else Path(file)).rstrip("\n")


def _to_reset(word: str, changes: dict[str, Any]) -> str:
    flag = word.removeprefix("--").replace("_", "-")
    name = flag.replace("-", "_")
    if name in ("name", "schedule", "prompt"):
        raise InputError(f"--reset: a task's {name} has no default. Change it with --{name}.")
    if name not in OPTIONS:
        hint = did_you_mean(flag, [option.replace("_", "-") for option in OPTIONS])
        raise InputError(f"--reset: no task option is named {quoted(word)}.{hint}")
    if name in changes:
        raise InputError(f"Give --{flag} or --reset {flag}, not both.")
    return name


def _report(done: str, summary: Summary, as_json: bool) -> None:
    if as_json:
        print_json(summary.task)
    else:
        say(f"{done} {title(summary.task)}.", "bold")
        details(overview(summary))
    if request := summary.request:
        remark(f"{kind_of(request).meanwhile} until a person agrees: tareas approve {short(request.id)}")
    warn(*summary.warnings)
