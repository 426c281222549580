"""Starts an outside agent in a sandbox that has only its program, its home and its provider's hosts."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tareas.config.acp_profiles import TOOLS_PORT
from tareas.config.outside_agents import OutsideAgent, make_home
from tareas.errors import TareasError
from tareas.schedules.zones import zone_named
from tareas_workers import terminal
from tareas_workers.network.proxy import Proxy
from tareas_workers.runs.attempt import Attempt
from tareas_workers.sandbox import tools
from tareas_workers.sandbox.bubblewrap import Bubblewrap
from tareas_workers.sandbox.links import passes_through
from tareas_workers.sandbox.sandbox import Sandbox
from tareas_workers.terminal.lease import Hold
from tareas_workers.terminal.limits import Limits
from tareas_workers.terminal.process_tree import ProcessTree
from tareas_workers.terminal.watchdog import TAG_VARIABLE
from tareas_workers.workspace.run_sandbox import PATH_VARIABLES, default_max_memory
from tareas_workers.workspace.workspace import MOST_PROCESSES, Workspace

# The sandbox has no network until just after it starts.
_AFTER_A_LINE = ("/bin/sh", "-c", 'read _; exec "$@"', "sh")


@dataclass(frozen=True)
class Walled:
    process: subprocess.Popen[bytes]
    stdin: socket.socket
    stdout: socket.socket
    stderr: socket.socket
    # None if the sandbox could not be made.
    tools: socket.socket | None
    proxy: Proxy
    limits: Limits
    hold: Hold


@contextmanager
def walled(attempt: Attempt, workspace: Workspace, agent: OutsideAgent, folder: Path) -> Iterator[Walled]:
    """`folder` is where it starts, and is read-only. No process is left afterwards."""
    profile, tag = agent.profile, os.urandom(8).hex()
    env = terminal.environment((), os.environ, zone_named(attempt.run.timezone).key) | {TAG_VARIABLE: tag}
    for name, text in profile.files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    with ExitStack() as stack:
        proxy = stack.enter_context(Proxy(agent.hosts))
        wrap = Bubblewrap(_sandbox(workspace, agent, folder, proxy, env), folder)
        # A pair each, since asyncio takes any data on a program's output for a hang-up.
        (stdin, its_in), (stdout, its_out), (stderr, its_err) = (
            map(stack.enter_context, socket.socketpair()) for _ in range(3)
        )
        with its_in, its_out, its_err:
            process = wrap.start(
                [*_AFTER_A_LINE, str(agent.program), *agent.args, *profile.flags],
                env=env,
                stdin=its_in,
                stdout=its_out,
                stderr=its_err,
                start_new_session=True,
            )
        for last_first in (wrap.await_end, process.wait, process.kill):
            stack.callback(last_first)
        listener = wrap.listener and stack.enter_context(wrap.listener)
        stack.enter_context(attempt.lease.holding(hold := Hold(process.pid, tag, lambda: None)))
        limits = Limits(
            ProcessTree(process.pid, tag), default_max_memory(), MOST_PROCESSES, None, sandboxed=True
        )
        if listener:
            stdin.sendall(b"\n")
        yield Walled(process, stdin, stdout, stderr, listener, proxy, limits, hold)


def _sandbox(
    workspace: Workspace, agent: OutsideAgent, folder: Path, proxy: Proxy, env: dict[str, str]
) -> Sandbox:
    profile, home, work = agent.profile, agent.home, workspace.real_folder
    hidden = [path for path in workspace.sandbox.hidden if path != home]
    if exposed := next((path for path in (work, *hidden) if path.resolve().is_relative_to(home)), None):
        raise TareasError(f"its home {home} holds {exposed}. Give it a folder of its own.")
    make_home(agent)
    program = agent.program.resolve()
    # A task may work in a person's whole home, where the agent is installed too. No sandbox shows that home.
    if not Path.home().resolve().is_relative_to(work):
        if passes_through(agent.program, work):
            raise TareasError(
                f"{agent.program} is in the working folder, where a command could change it "
                "and so read its login. Install it elsewhere."
            )
        hidden.append(work)
    path = os.pathsep.join([str(agent.program.parent), agent.env.get("PATH", "")])
    readable = [
        *tools.on_path({"PATH": path}, Path.home(), folder),
        *(parent for parent in program.parents if parent.name == "node_modules"),
        *(file for file in map(Path, agent.args) if file.is_absolute() and os.path.isfile(file)),  # noqa: PTH113
        *map(Path, filter(None, map((env | agent.env).get, (*PATH_VARIABLES, "NODE_EXTRA_CA_CERTS")))),
    ]
    mounts = ["--bind", str(home), str(home)]
    for place in filter(None, [folder, profile.files_also_at]):
        mounts += ["--ro-bind", str(folder), str(place)]
    return Sandbox(
        tuple(hidden),
        proxy,
        tuple(readable),
        variables=_variables(agent),
        folder_mount=tuple(mounts),
        listens_on=TOOLS_PORT,
    )


def _variables(agent: OutsideAgent) -> dict[str, str]:
    profile, variables = agent.profile, {**agent.profile.quiet, **agent.env}
    for key in agent.env.keys() & profile.with_key.keys():
        variables |= profile.with_key[key]
    if profile.model_variable and agent.model:
        variables[profile.model_variable] = agent.model
    return {**variables, **profile.variables, "HOME": str(agent.home)}
