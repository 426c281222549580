"""The commands that start processes. Each imports only what it needs, to save memory."""

import os
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from tareas.cli import session
from tareas.cli.session import ConfigOption
from tareas.errors import InputError


def up_command(
    demo: Annotated[
        bool, typer.Option("--demo", help="Try it out: a throwaway home and a sample task.")
    ] = False,
    no_flower: Annotated[
        bool, typer.Option("--no-flower", help="Leave Flower out, to save memory and Redis connections.")
    ] = False,
    config: ConfigOption = None,
) -> None:
    """Run everything on this machine: broker, beat, worker, web page and Flower."""
    from tareas.cli.commands.review import show_request
    from tareas.config import complete_environment, load_settings
    from tareas.supervisor.up import serve

    complete_environment()
    if no_flower:
        # As a variable, it also reaches the web page, which then shows no link to Flower.
        os.environ["TAREAS_FLOWER_ENABLED"] = "false"
    # A previous `up` may still be stopping. Do not inherit its config file, as other commands would.
    serve(load_settings(config, follow_up=False), show_request, demo=demo)


def beat_command(config: ConfigOption = None) -> None:
    """Run one beat, which queues the runs that are due."""
    _become("beat", config)


def worker_command(
    concurrency: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=10_000, help="Runs at once. Default: the config's, else 32."),
    ] = None,
    queues: Annotated[
        str | None, typer.Option(metavar="A,B", help="The queues to serve. Default: tareas.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Run one worker, which carries out runs."""
    flags = [f"--concurrency={concurrency}"] if concurrency else []
    if queues is not None:
        flags.append(f"--queues={_queue_names(queues)}")
    _become("worker", config, *flags)


def web_command(config: ConfigOption = None) -> None:
    """Serve the web page, the HTTP API and MCP over HTTP."""
    settings = session.settings(config)
    from tareas.broker.settings import Broker
    from tareas.web.server import serve

    if settings.redis.url:
        Broker(settings.redis.url).check_at_start(may_be_away=True)
    serve(settings)


def flower_command(config: ConfigOption = None) -> None:
    """Serve Flower, a read-only view of the workers."""
    _become("flower", config)


def mcp_command(config: ConfigOption = None) -> None:
    """Offer the scheduler tool to an agent, over MCP on standard input and output."""
    settings = session.settings(config)
    from tareas.agents.mcp_server import serve_stdio

    serve_stdio(settings)


def _queue_names(text: str) -> str:
    from pydantic import TypeAdapter, ValidationError

    from tareas.task.fields import Label
    from tareas.text import quoted

    try:
        return ",".join(TypeAdapter(list[Label]).validate_python([name.strip() for name in text.split(",")]))
    except ValidationError:
        raise InputError(f"--queues: expected queue names between commas, got {quoted(text)}.") from None


def _become(role: str, config: Path | None, *flags: str) -> NoReturn:
    """Replace this process, so that signals from whatever started it reach Celery itself."""
    from tareas.broker.settings import find_broker
    from tareas.supervisor import commands, ports

    settings = session.settings(config)
    find_broker(settings)
    if role == "flower":
        ports.require_free(settings, "flower")
    command = [*commands.command(role), *flags]
    os.execve(command[0], command, commands.environment(settings))
