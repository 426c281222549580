from typing import Annotated

import typer

from tareas.cli.output.grant_lines import grant_line
from tareas.cli.output.tables import table
from tareas.cli.session import ConfigOption, JsonOption, opened
from tareas.console.output import print_json, print_json_array, say
from tareas.errors import InputError
from tareas.operations.people import people
from tareas.operations.people.people import SavedPerson
from tareas.text import counted

_ROLE = typer.Option(
    "--role",
    metavar="viewer|approver|admin",
    help="A viewer reads. An approver also decides, answers, runs and pauses. An admin does everything.",
)
Name = Annotated[str, typer.Argument(metavar="NAME", help="As decisions and the audit trail show it.")]
Telegram = Annotated[
    str | None, typer.Option("--telegram", metavar="ID", help="Their Telegram id. The bot tells them it.")
]
Slack = Annotated[str | None, typer.Option("--slack", metavar="ID", help="Their Slack member id.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(rich_markup_mode=None)
    group.callback()(_people)
    for name, command in (("add", add), ("list", listing), ("edit", edit), ("remove", remove)):
        group.command(name)(command)
    app.add_typer(group, name="people")


def _people(context: typer.Context, config: ConfigOption = None) -> None:
    """Add, list, edit and remove people, each with a role and a token."""
    if config and context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"config": config}}


def add(
    name: Name,
    role: Annotated[str, _ROLE],
    telegram: Telegram = None,
    slack: Slack = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Add a person, and print their token this once."""
    with opened(config) as ctx:
        person = people.add(ctx, name, role, telegram=telegram, slack=slack)
    _report("Added", person, ctx.settings.web_url, as_json)


def listing(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """List the people, with their roles and chat ids."""
    with opened(config) as ctx:
        everyone = people.listing(ctx)
    if as_json:
        print_json_array(everyone)
    elif everyone:
        rows = [(each.name, each.role, each.telegram or "", each.slack or "") for each in everyone]
        table(("Name", "Role", "Telegram", "Slack"), rows, wrap=["Name"])
    else:
        say("No people. Add one with `tareas people add NAME --role approver`.")


def edit(
    name: Name,
    role: Annotated[str | None, _ROLE] = None,
    telegram: Telegram = None,
    slack: Slack = None,
    no_telegram: Annotated[bool, typer.Option("--no-telegram", help="Clear their Telegram id.")] = False,
    no_slack: Annotated[bool, typer.Option("--no-slack", help="Clear their Slack id.")] = False,
    new_token: Annotated[
        bool, typer.Option("--new-token", help="Replace their token, which ends their logins.")
    ] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Change a person's role, chat ids or token. It holds at once."""
    given = {"role": role, "telegram": telegram, "slack": slack}
    changes: dict[str, str | None] = {key: value for key, value in given.items() if value is not None}
    for service, cleared in (("telegram", no_telegram), ("slack", no_slack)):
        if cleared and service in changes:
            raise InputError(f"Give --{service} or --no-{service}, not both.")
        if cleared:
            changes[service] = None
    with opened(config) as ctx:
        person = people.edit(ctx, name, changes, new_token=new_token)
    _report("Saved", person, ctx.settings.web_url, as_json)


def remove(name: Name, as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Remove a person. Their token, their logins and the grants that they gave end at once."""
    with opened(config) as ctx:
        person = people.remove(ctx, name)
    if as_json:
        print_json(person)
    else:
        say(f'Removed "{person.name}". Their token and logins have ended.')
        if person.grants:
            say(f"Revoked {counted(len(person.grants), 'grant')} that they gave. These will ask again:")
        for grant in person.grants:
            say(f"  {grant_line(grant)}")


def _report(verb: str, person: SavedPerson, url: str, as_json: bool) -> None:
    if as_json:
        print_json(person)
        return
    ids = [f", {label} {at}" for label, at in (("Telegram", person.telegram), ("Slack", person.slack)) if at]
    say(f'{verb} "{person.name}": {person.role}{"".join(ids)}.')
    if person.token:
        say(f"Token: {person.token}", "bold")
        say(f"It is shown this once. They log in with it at {url}, or send it as a bearer token.", "dim")
