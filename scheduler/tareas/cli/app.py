"""Puts the commands together, and turns what they raise into one line and an exit status."""

import gc
import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from tareas.cli.session import ConfigOption
from tareas.console.output import complain, out
from tareas.errors import ConfigError, InputError, TareasError

# The command NAME is its module's function NAME_command, unless the module has a `register(app)`. Only the
# module that is asked for is imported, to keep start-up short.
MODULES = {
    "setup": ("init", "open"),
    "service": ("service",),
    "serve": ("up", "beat", "worker", "web", "flower", "mcp"),
    "defining": ("create", "edit"),
    "listing": ("list",),
    "tasks": ("show", "pause", "resume", "delete", "undelete"),
    "preview": ("preview",),
    "runs": ("run", "runs", "retry", "reply", "cancel", "why"),
    "improving": ("try", "note"),
    "log": ("log",),
    "diff": ("diff",),
    "files": ("files",),
    "spend": ("spend",),
    "approvals": ("approvals", "approve", "deny", "answer", "rerun"),
    "review": ("review",),
    "grants": ("permits", "grants", "revoke", "audit"),
    "webhooks": ("webhook",),
    "connect": ("connect",),
    "people": ("people",),
    "status": ("status",),
    "backups": ("backup", "restore"),
    "transfer": ("import", "export"),
    "config": ("check", "sync", "notify-test"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Without `arguments`, this is the whole process, and takes them from its command line."""
    if arguments is not None:
        return _exit_status(list(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if _module_of(_command_name(sys.argv[1:])) not in ("serve", None):
        # Imports make many objects and little garbage, and a short command is mostly imports.
        gc.set_threshold(200_000)
    status = _exit_status(sys.argv[1:])
    # Spares the collection that Python would run on its way out.
    gc.freeze()
    return status


def _exit_status(arguments: list[str]) -> int:
    try:
        return _invoke(arguments or ["--help"])
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        cause = error.format_message()
        stop = "" if cause.endswith((".", "?", ")")) else "."
        if "unexpected extra argument" in cause and _command_name(arguments) in ("create", "edit", "preview"):
            stop = '. Put quotes round a value that holds spaces or *, as in "0 9 * * *".'
        complain(f"{cause}{stop} See `{context.command_path if context else 'tareas'} --help`.")
        return error.exit_code
    except TareasError as error:
        for line in error.faults if isinstance(error, ConfigError) else [str(error)]:
            complain(line)
        return 2 if isinstance(error, InputError) else 1
    except OSError as error:
        _drop_unwritable_output()
        if not isinstance(error, BrokenPipeError):
            complain(f"{error.filename or 'Cannot go on'}: {error.strerror or error}.")
        return 1
    except (KeyboardInterrupt, typer.Abort):
        return 130


def _invoke(arguments: list[str]) -> int:
    for number, argument in enumerate(arguments, start=1):
        if re.search("[\ud800-\udfff]", argument):
            # It is not repeated: it may be a whole prompt.
            raise InputError(f"Argument {number} holds bytes that are not text. Write it in UTF-8.")
    command = typer.main.get_command(_app(_command_name(arguments)))
    status = command.main(arguments, prog_name="tareas", standalone_mode=False)
    out.file.flush()
    return status if isinstance(status, int) else 0


def _drop_unwritable_output() -> None:
    try:
        out.file.flush()
    except OSError:
        # Python would try again at exit, and report that in its own words.
        os.dup2(os.open(os.devnull, os.O_WRONLY), out.file.fileno())


def _command_name(arguments: list[str]) -> str | None:
    first = arguments[0] if arguments else ""
    skipped = 2 if first == "--config" else int(first.startswith("--config="))
    return arguments[skipped] if skipped < len(arguments) else None


def _module_of(name: str | None) -> str | None:
    return next((module for module, names in MODULES.items() if name in names), None)


def _app(name: str | None) -> typer.Typer:
    look = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
    # Typer's boxed help cuts long flags short at 80 columns.
    app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings=look)
    app.callback()(_root)
    for subject in [own] if (own := _module_of(name)) else MODULES:
        module = import_module(f"tareas.cli.commands.{subject}")
        if hasattr(module, "register"):
            module.register(app)
            continue
        for command in MODULES[subject]:
            app.command(command)(getattr(module, f"{command.replace('-', '_')}_command"))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from tareas.build import Build
        from tareas.version import VERSION

        print(f"tareas {VERSION} (build {Build().running})")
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
