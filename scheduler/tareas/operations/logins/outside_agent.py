"""Runs an outside agent's own sign-in, in its home. Tareas never reads what that leaves there."""

import os
import subprocess
import sys
from itertools import takewhile

from tareas.config import outside_agents
from tareas.errors import InputError, TareasError
from tareas.operations.context import Context
from tareas.operations.logins.signing_in import Connected
from tareas.operations.permissions import Permission
from tareas.text import quoted

# Any other could point it at the person's own login, or at a keyring that its sandbox cannot reach.
_INHERITED = (
    *("PATH", "TERM", "COLORTERM", "LANG", "LC_ALL", "USER", "DISPLAY", "BROWSER", "SSH_CONNECTION"),
    *("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"),
)
_FOR_THE_PROTOCOL = ("acp", "--acp", "--experimental-acp")


def connect(ctx: Context, name: str, *, remove: bool) -> Connected:
    ctx.require(Permission.MANAGE_LOGINS)
    try:
        agent = outside_agents.find(ctx.settings, name)
        outside_agents.make_home(agent)
    except TareasError as error:
        raise TareasError(f"Cannot start {name}: {error}") from None
    profile = agent.profile
    if remove and not profile.logout:
        raise InputError(f"{name} has no command that signs out. Delete its home, {agent.home}.")
    env = {variable: os.environ[variable] for variable in _INHERITED if variable in os.environ}
    # With a launcher such as npx or node, these name the agent. Without them, npx would run a package "auth".
    launch = takewhile(lambda arg: arg not in _FOR_THE_PROTOCOL, agent.args)
    try:
        status = subprocess.call(
            [agent.program, *launch, *(profile.logout if remove else profile.login)],
            cwd=agent.home,
            env={**env, **profile.quiet, **agent.env, "HOME": str(agent.home)},
            # Standard output is kept for the result.
            stdout=None if sys.stdout.isatty() else 2,
        )
    except OSError as error:
        raise TareasError(f"Cannot start {agent.program}: {error.strerror}.") from None
    if status:
        raise TareasError(f"{quoted(agent.program.name)} exited with status {status}.")
    with ctx.db.write() as tx:
        action = "signed out" if remove else "signed in"
        ctx.audit(tx, action, task_id="", name="", detail=f"outside agent {name}")
    return Connected(name=name, signed_in=not remove, scopes=[], warnings=[])
