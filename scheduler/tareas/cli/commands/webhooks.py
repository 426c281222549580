from pathlib import Path
from typing import Annotated

import typer

from tareas.cli.session import ConfigOption, JsonOption, TaskArgument, opened
from tareas.console.output import print_json, say, warn
from tareas.errors import InputError
from tareas.operations.webhooks import managing
from tareas.text import short
from tareas.text.files import read_text

_VOUCHED = (
    "Input: trusted. Its runs keep their task's trust, whoever wrote the text. --no-trust-input ends that."
)
_NOT_VOUCHED = (
    "Input: not trusted. Its runs, and those that follow them, keep their task's trust only in the sandbox "
    "or as a script. --trust-input vouches for the sender."
)


def webhook_command(
    task: TaskArgument,
    rotate: Annotated[
        bool, typer.Option("--rotate", help="Replace the secret. The old one stops working at once.")
    ] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take the webhook away.")] = False,
    trust_input: Annotated[
        bool | None,
        typer.Option(
            "--trust-input/--no-trust-input",
            help="Vouch for what the sender writes, so that its runs keep their trust outside the sandbox.",
        ),
    ] = None,
    secret_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Use a secret that the sender made. - is standard input."),
    ] = None,
    events: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The only events that start a run, such as issues.opened."),
    ] = None,
    all_events: Annotated[bool, typer.Option("--all-events", help="Let every event start a run.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Make or show the address and secret that start a task."""
    if remove and (rotate or trust_input is not None or secret_file or events or all_events):
        raise InputError("--remove takes the webhook away, so give it without a flag that changes one.")
    if events and all_events:
        raise InputError("Give --events or --all-events, not both.")
    secret = read_text(None if str(secret_file) == "-" else secret_file) if secret_file else None
    listed = ",".join(events).split(",") if events else [] if all_events else None
    with opened(config) as ctx:
        found = (
            managing.remove(ctx, task)
            if remove
            else managing.make(
                ctx, task, rotate=rotate, trust_input=trust_input, secret=secret, events=listed
            )
        )
    title = f'task "{found.task_name}" ({short(found.task_id)})'
    if as_json:
        print_json(found)
    elif remove:
        say(f"Removed the webhook of {title}. Runs that it has started go on.")
    else:
        if rotate:
            say(f"Replaced the secret of {title}. The old one no longer works.")
        elif secret:
            say(f"The webhook of {title} now takes only the sender's secret.")
        elif found.new:
            say(f"Made a webhook for {title}.")
        else:
            say(f"The webhook of {title} keeps its secret. --rotate replaces it.")
        say(f"URL: {found.url}")
        if not secret:
            say(f"Secret: {found.secret}", "bold")
        if found.events:
            say(f"Events: only {', '.join(found.events)}. --all-events ends that.")
        say(_VOUCHED if found.trust_input else _NOT_VOUCHED)
        if not secret:
            say("Paste both into GitHub, GitLab or another sender, or send the secret yourself:", "dim")
            say(f'curl {found.url} -H "Authorization: Bearer $SECRET" --data-binary "the input"', "dim")
        if not ctx.settings.web.public_url:
            say("For senders elsewhere, set [web] public_url to the address of an HTTPS proxy.", "dim")
    warn(*found.warnings)
