"""Puts the commands together, and turns what they raise into one line and an exit status."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from tareas.cli.output import complain
from tareas.cli.session import ConfigOption
from tareas.errors import ConfigError, InputError, TareasError

# Each module has `register(app)`. Only the one that is asked for is imported, to keep start-up short.
MODULES = {
    "serve": ("up", "beat", "worker", "web", "flower", "mcp"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        command = typer.main.get_command(_app(arguments))
        status = command.main(arguments, prog_name="tareas", standalone_mode=False)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        cause = error.format_message()
        stop = "" if cause.endswith((".", "?", ")")) else "."
        complain(f"{cause}{stop} See `{context.command_path if context else 'tareas'} --help`.")
        return error.exit_code
    except TareasError as error:
        for line in error.faults if isinstance(error, ConfigError) else [str(error)]:
            complain(line)
        return 2 if isinstance(error, InputError) else 1
    except (KeyboardInterrupt, typer.Abort):
        return 130
    return status if isinstance(status, int) else 0


def _app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback()(_root)
    skipped = 2 if arguments[0] == "--config" else int(arguments[0].startswith("--config="))
    name = arguments[skipped] if skipped < len(arguments) else None
    for module in [module for module, names in MODULES.items() if name in names] or MODULES:
        import_module(f"tareas.cli.{module}").register(app)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tareas {version('tareas')}")
        raise typer.Exit


def _root(
    context: typer.Context,
    config: ConfigOption = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Runs AI-agent prompts on a schedule, with approvals."""
    if config and context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"config": config}}
