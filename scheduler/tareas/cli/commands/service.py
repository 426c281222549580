"""Running Tareas in the background."""

import os

import typer

from tareas.cli import session
from tareas.cli.session import ConfigOption, JsonOption
from tareas.config.loading import find_home
from tareas.console.output import print_json, remark, say, warn
from tareas.setup import service
from tareas.setup.managers import manager_for


def register(app: typer.Typer) -> None:
    group = typer.Typer(rich_markup_mode=None)
    group.callback()(_service)
    group.command()(install)
    group.command()(remove)
    app.add_typer(group, name="service")


def _service(context: typer.Context, config: ConfigOption = None) -> None:
    """Install or remove the service that starts `tareas up` at boot or login."""
    session.require_a_person("install or remove the service")
    if config and context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"config": config}}


def install(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Start Tareas now, and at each boot or login. If it is installed, restart it."""
    in_shell = dict(os.environ)
    settings = session.settings(config, point_out=True)
    remark("Starting…")
    done = service.install(settings, in_shell)
    if as_json:
        print_json(done)
    else:
        say(f"Tareas is running, as the service in {done.file}.", "green")
        say(f"`tareas open` opens its web page, and `{done.logs}` shows its log.")
    warn(*done.warnings)


def remove(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Stop the service and remove it. Tasks, history and settings stay."""
    # It reads no settings, so that it works while they are faulty.
    done = service.remove(manager_for(find_home()))
    if as_json:
        print_json(done)
    elif not done.warnings:
        say("The service is stopped and removed. Your tasks, history and settings are kept.")
    warn(*done.warnings)
