"""Starts a program under bubblewrap."""

import json
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from tareas_workers.errors import TerminalError
from tareas_workers.sandbox import bridge, kernel, seccomp, sockets, tools
from tareas_workers.sandbox.mounts import Mounts, refuse_if_exposing
from tareas_workers.sandbox.protected import protected
from tareas_workers.sandbox.sandbox import Sandbox

_ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
_WAIT_SECS = 30
_MOST_UNANSWERED = 5
# What bubblewrap says when it gets a user namespace with no rights in it, or none.
_APPARMOR_SIGNS = ("Failed RTM_NEWADDR", "uid map: Permission denied", "namespace failed: Permission denied")
_APPARMOR_PROFILE = "abi <abi/4.0>, profile bwrap %s flags=(unconfined) { userns, }"


class Bubblewrap:
    """One sandbox. `prefix` is a program under which bubblewrap itself is started."""

    def __init__(self, sandbox: Sandbox, workdir: Path, prefix: Sequence[str] = ()) -> None:
        self._sandbox, self._workdir, self._prefix = sandbox, workdir, prefix
        self._bridge = bridge.Bridge(sandbox.proxy, sandbox.listens_on) if sandbox.proxy else None
        # For `Sandbox.listens_on`, once it has started. The caller closes it.
        self.listener: socket.socket | None = None
        self._first_process: int | None = None
        self._ports = sockets.Loopback(served=self._bridge.ports if self._bridge else set())

    @property
    def unanswered(self) -> tuple[str, ...]:
        """The loopback ports that it dialled and never served. It may have meant the host's."""
        ports = sorted(self._ports.dialled - self._ports.served)[:_MOST_UNANSWERED]
        return tuple(f"127.0.0.1:{port}" for port in ports)

    def start(self, arguments: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        """Like `Popen`. The program must wait for its input, since the bridge is made after it starts."""
        with ExitStack() as stack:
            ours, theirs = map(stack.enter_context, socket.socketpair())
            fds = [theirs.fileno()]
            line = [*self._prefix, *self._line(stack, fds), "--info-fd", str(fds[0]), "--", *arguments]
            start: Callable[[], Any] = partial(subprocess.Popen, line, pass_fds=fds, **options)
            process: subprocess.Popen[bytes]
            process = sockets.start_watched(start, self._ports) if sockets.can_be_watched() else start()
            theirs.close()
            try:
                self._attend(_read_info(ours))
            except (OSError, ValueError, KeyError, subprocess.TimeoutExpired) as error:
                # If bubblewrap has failed, its own output gives the cause.
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.5)
                    return process
                with process:
                    process.kill()
                self.await_end()
                raise unavailable(f"the bridge to its proxy failed: {str(error)[:500]}") from None
        return process

    def await_end(self) -> None:
        """Its processes are killed only after bubblewrap has ended, and could write for a moment more."""
        if self._first_process is not None:
            ended = select.poll()
            ended.register(self._first_process, select.POLLIN)
            ended.poll(_WAIT_SECS * 1000)
            os.close(self._first_process)
            self._first_process = None

    def _attend(self, info: dict[str, int]) -> None:
        with suppress(OSError):
            self._first_process = kernel.open_process(info["child-pid"])
        if self._bridge:
            self.listener = self._bridge.connect(info)

    def _line(self, stack: ExitStack, fds: list[int]) -> list[str]:
        def in_memory(content: bytes) -> str:
            file = stack.enter_context(os.fdopen(kernel.file_in_memory(), "w+b"))
            file.write(content)
            file.seek(0)
            fds.append(file.fileno())
            return str(file.fileno())

        sandbox, folder = self._sandbox, self._workdir.resolve()
        program, machine = _program_and_machine()
        refuse_if_exposing(sandbox, folder)
        mounts = Mounts(sandbox, self._workdir)
        shown, seals = mounts.options()
        writable = [folder, *filter(None, [sandbox.repository])]
        guarded, inherited = stack.enter_context(protected(writable, sandbox.pinned, sandbox.read_only))
        fds += inherited
        named = self._bridge.addresses if self._bridge else {}
        hosts = f"127.0.0.1 localhost {socket.gethostname()}\n::1 localhost\n"
        hosts += "".join(f"{address} {name}\n" for name, address in named.items())
        variables = {
            **{name: os.environ[name] for name in tools.VARIABLES if name in os.environ},
            "HOME": mounts.home,
            "TMPDIR": "/tmp",
            "XDG_RUNTIME_DIR": "/tmp",
            **(bridge.VARIABLES if self._bridge else {}),
            **(sandbox.variables or {}),
        }
        # Every user can read a program's arguments, and its environment would steer bubblewrap itself.
        settings = "".join(f"--setenv\0{name}\0{value}\0" for name, value in variables.items())
        return [
            *(program, *_ISOLATION, *shown, *guarded),
            *("--ro-bind-data", in_memory(hosts.encode()), "/etc/hosts", *seals),
            *("--chdir", str(folder), "--args", in_memory(os.fsencode(settings))),
            *("--seccomp", in_memory(seccomp.program(machine, watched=sockets.can_be_watched()))),
        ]


def check_sandbox() -> None:
    """Raise TerminalError unless a sandbox can be made on this host."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        with tempfile.TemporaryDirectory() as folder:
            bubblewrap = Bubblewrap(Sandbox(()), Path(folder))
            trial = bubblewrap.start(["/bin/sh", "-c", ":"], env={}, **pipes)
            said, _ = trial.communicate(timeout=_WAIT_SECS)
            bubblewrap.await_end()
    except (OSError, subprocess.TimeoutExpired) as error:
        raise unavailable(str(error)) from None
    if trial.returncode != 0:
        raise unavailable(said.decode(errors="replace").strip() or f"exit status {trial.returncode}")


def unavailable(cause: str) -> TerminalError:
    if any(sign in cause for sign in _APPARMOR_SIGNS):
        profile = _APPARMOR_PROFILE % os.path.realpath(shutil.which("bwrap") or "/usr/bin/bwrap")
        remedy = (
            "On Ubuntu 24.04 and later, AppArmor keeps user namespaces from bubblewrap "
            "(kernel.apparmor_restrict_unprivileged_userns). "
            f"Run `echo '{profile}' | sudo tee /etc/apparmor.d/bwrap && "
            "sudo apparmor_parser -r /etc/apparmor.d/bwrap` to allow them"
        )
    elif "Unknown option" in cause:
        remedy = "Upgrade bubblewrap to 0.10 or later"
    else:
        remedy = (
            "It needs Linux with user namespaces allowed, "
            "and bubblewrap (apt install bubblewrap, or dnf install bubblewrap)"
        )
    return TerminalError(f"the sandbox is unavailable: {cause}. {remedy}")


def _program_and_machine() -> tuple[str, seccomp.Machine]:
    if sys.platform != "linux":
        raise unavailable(f"this system is {sys.platform}")
    program = shutil.which("bwrap")
    if program is None:
        raise unavailable("bwrap is not on the PATH")
    machine = os.uname().machine
    if machine not in seccomp.MACHINES:
        raise unavailable(f"it supports {' and '.join(seccomp.MACHINES)}, and this machine is {machine}")
    return program, seccomp.MACHINES[machine]


def _read_info(source: socket.socket) -> dict[str, int]:
    source.settimeout(_WAIT_SECS)
    text = b""
    while b"}" not in text and (chunk := source.recv(4096)):
        text += chunk
    return dict(json.loads(text))
