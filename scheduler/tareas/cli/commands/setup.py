"""The first commands: writing a config, and opening the web page."""

import os
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from tareas.cli import session
from tareas.cli.session import ConfigOption, JsonOption
from tareas.console.output import print_json, say, warn
from tareas.errors import InputError, UnavailableError


def init_command(
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="PROVIDER:NAME, acp:NAME or script.")
    ] = None,
    channel: Annotated[
        str | None, typer.Option("--channel", metavar="KIND", help="ntfy, telegram or slack.")
    ] = None,
    no_channel: Annotated[bool, typer.Option("--no-channel", help="Set up no channel.")] = False,
    channel_url: Annotated[
        str | None,
        typer.Option("--channel-url", metavar="URL", help="The channel's server, if it is your own."),
    ] = None,
    chat: Annotated[
        str | None, typer.Option("--chat", metavar="ID", help="The Telegram chat or Slack channel.")
    ] = None,
    user_id: Annotated[
        str | None, typer.Option("--user-id", metavar="ID", help="Your own id in Slack or a Telegram group.")
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Choose a model and a channel, try both, and write the config file."""
    from tareas.config import complete_environment
    from tareas.config.loading import find_home, settings_from
    from tareas.setup import init
    from tareas.setup.channel import TOPIC, Flags
    from tareas.supervisor.commands import as_typed

    session.require_a_person("set Tareas up")
    if no_channel and (channel or channel_url or chat or user_id):
        raise InputError("--no-channel cannot go with the flags of a channel.")
    complete_environment()
    home = find_home()
    path = Path(config or os.environ.get("TAREAS_CONFIG") or home / "config.toml").expanduser().absolute()
    settings = settings_from(None, path, home, os.environ)
    done = init.initialise(settings, model, channel, Flags(channel_url, chat, user_id), no_channel=no_channel)
    warn(*done.warnings)
    if as_json:
        print_json(done)
        return
    say(f"Wrote {done.config}, which only you can read.", "green")
    if done.keys:
        say(f"Saved {', '.join(done.keys)} in {done.key_file}.")
    if done.channel == "ntfy":
        say(f"The topic to subscribe to in the ntfy app is {TOPIC} in the key file.")
    if done.sandbox_fault:
        say(f"Tasks can run, but {done.sandbox_fault}.", "yellow")
    else:
        say("The sandbox works here.")
    tareas = as_typed(settings, [])
    say(f"Next, run `{tareas} service install`, or `{tareas} up` to keep it in this terminal.")


def open_command(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Open the web page logged in, or print the link."""
    from tareas.config.home import person_token
    from tareas.setup import browser
    from tareas.supervisor import ports

    session.require_a_person("log in to the web page")
    settings = session.settings(config)
    if not (settings.web.public_url or ports.answers(settings.web)):
        raise UnavailableError(
            f"Nothing answers at {settings.web_url}. Run `tareas service install` or `tareas up`."
        )
    link = f"{settings.web_url}/login?token={quote(person_token(settings), safe='')}"
    if as_json:
        print_json({"url": link})
    elif browser.has_display() and browser.open_privately(link):
        say(f"Opened {settings.web_url} in your browser.")
    else:
        say(link)
