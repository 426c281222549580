import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import typer

from tareas.cli.session import ConfigOption, JsonOption, opened
from tareas.config import outside_agents
from tareas.console.output import print_json, remark, say, warn
from tareas.errors import InputError
from tareas.operations.logins import outside_agent, signing_in
from tareas.setup.browser import has_display, open_page
from tareas.task.engines.acp import PREFIX
from tareas.text import quoted

_LONGEST_ADDRESS = 64 * 1024


def connect_command(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="An MCP server of the config file, or an outside agent.")
    ],
    scope: Annotated[
        list[str] | None,
        typer.Option("--scope", metavar="SCOPE", help="Ask for this too, besides what the server suggests."),
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Sign out.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Sign in to an MCP server, for every worker, or to an outside agent on this host."""
    if remove and scope:
        raise InputError("Give --scope or --remove, not both.")
    with opened(config, point_out=True) as ctx:
        # A server keeps its name against an agent, which acp:NAME always means.
        agent = name.removeprefix(PREFIX)
        is_agent = agent != name or (
            name not in ctx.settings.mcp and name in outside_agents.names(ctx.settings)
        )
        if is_agent and scope:
            raise InputError("--scope is for MCP servers.")
        if is_agent:
            done = outside_agent.connect(ctx, agent, remove=remove)
        elif remove:
            done = signing_in.sign_out(ctx, name)
        else:
            done = signing_in.sign_in(ctx, name, _show, scope or ())
    if as_json:
        print_json(done)
    elif remove:
        say(f"Signed out of {quoted(name)}.")
    elif is_agent:
        say(f"The sign-in of {agent} has ended. Tasks with the model {PREFIX}{agent} use what it saved.")
    else:
        scopes = f" Scopes: {', '.join(done.scopes)}." if done.scopes else ""
        say(f"Signed in to {quoted(name)}. Every task that has it in tools uses this login.{scopes}")
    warn(*done.warnings)


def _show(page: str, offer: Callable[[str], bool]) -> None:
    remark("Open this page in a browser, on any machine, and sign in:")
    remark(page)
    remark("On another machine it ends at a page that cannot be loaded. Paste that page's address here.")
    threading.Thread(target=_read_pasted, args=[offer], daemon=True).start()
    if has_display() and sys.stderr.isatty():
        threading.Thread(target=open_page, args=[page], daemon=True).start()


def _read_pasted(offer: Callable[[str], bool]) -> None:
    # Unbuffered, since Python cannot exit while a thread holds the lock of sys.stdin.
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as typed:
        while line := typed.readline(_LONGEST_ADDRESS).decode(errors="replace"):
            if offer(line):
                return
            if line.strip():
                remark("That is not the address. It starts with http://127.0.0.1 and ends this sign-in.")
