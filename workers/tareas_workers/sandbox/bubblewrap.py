"""Builds bubblewrap's command line."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tareas_workers.errors import TerminalError
from tareas_workers.network.proxy import Proxy
from tareas_workers.sandbox import seccomp
from tareas_workers.sandbox.bridge import GUARD, bridge
from tareas_workers.sandbox.home import HiddenHome
from tareas_workers.sandbox.protected import protected

_SYSTEM = (
    *("--unshare-all", "--die-with-parent", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc"),
    *("--tmpfs", "/tmp", "--setenv", "TMPDIR", "/tmp"),
)
_ALWAYS_HIDDEN = (Path("/run"), Path("/var/run"))
# SQLite keeps its newest rows beside the database file.
_COMPANION_SUFFIXES = ("-wal", "-shm", "-journal")
# What bubblewrap says when it gets a user namespace with no rights in it, or none.
_APPARMOR_SIGNS = ("Failed RTM_NEWADDR", "uid map: Permission denied", "namespace failed: Permission denied")
_APPARMOR_PROFILE = "abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }"


@dataclass(frozen=True)
class Sandbox:
    # Files and folders that a command must not read, whatever is readable.
    hidden: tuple[Path, ...]
    # The only way to the network. With one, the user's home is hidden except for `readable`.
    proxy: Proxy | None = None
    readable: tuple[Path, ...] = ()
    # Paths in the working folder that cannot be changed, and folders there that cannot be renamed.
    read_only: tuple[Path, ...] = ()
    pinned: tuple[Path, ...] = ()
    # Resolved files that it can read although they lie in a hidden folder.
    given: tuple[Path, ...] = ()
    variables: Mapping[str, str] | None = None
    # Bubblewrap's options that put something else in the working folder's place.
    folder_mount: tuple[str, ...] = ()


def check_sandbox() -> None:
    """Raise TerminalError unless a sandbox can be made on this host."""
    try:
        with _confined([]) as (prefix, fds):
            trial = subprocess.run(
                [*prefix, "--", "/bin/sh", "-c", ":"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                pass_fds=fds,
                env={},
                timeout=30,
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise unavailable(str(error)) from None
    if trial.returncode != 0:
        raise unavailable(trial.stderr.decode(errors="replace").strip() or f"exit status {trial.returncode}")


def unavailable(cause: str) -> TerminalError:
    if any(sign in cause for sign in _APPARMOR_SIGNS):
        remedy = (
            "On Ubuntu 24.04 and later, AppArmor keeps user namespaces from bubblewrap "
            "(kernel.apparmor_restrict_unprivileged_userns). "
            f"Run `echo '{_APPARMOR_PROFILE}' | sudo tee /etc/apparmor.d/bwrap && "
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


@contextmanager
def bubblewrap(sandbox: Sandbox, workdir: Path) -> Iterator[tuple[Sequence[str], Sequence[int]]]:
    """The arguments to put before a program's own, and the descriptors that it must inherit.

    Start the program inside the block: a proxy is connected to it as the block ends.
    """
    folder = workdir.resolve()
    with _confined(_mounts(sandbox, folder)) as (prefix, fds), ExitStack() as stack:
        parts = [protected(folder, sandbox.pinned, sandbox.read_only)]
        if sandbox.proxy:
            parts.append(bridge(sandbox.proxy))
        if sandbox.variables:
            # Every user can read a program's arguments, and its environment would steer bubblewrap itself.
            settings = "".join(f"--setenv\0{name}\0{value}\0" for name, value in sandbox.variables.items())
            parts.append(_in_memory("--args", settings.encode()))
        for options, inherited in map(stack.enter_context, parts):
            prefix += options
            fds += inherited
        yield [*prefix, "--", *(GUARD if sandbox.proxy else ())], fds


@contextmanager
def _in_memory(option: str, content: bytes) -> Iterator[tuple[list[str], list[int]]]:
    with os.fdopen(os.memfd_create(option), "w+b") as file:
        file.write(content)
        file.seek(0)
        yield [option, str(file.fileno())], [file.fileno()]


def _mounts(sandbox: Sandbox, folder: Path) -> list[str]:
    named = [path.resolve() for path in (*sandbox.hidden, *_ALWAYS_HIDDEN)]
    hidden = {Path(f"{path}{suffix}") for path in named for suffix in ("", *_COMPANION_SUFFIXES)}
    present = {path for path in hidden if path.exists()}
    home = HiddenHome(sandbox.readable, folder, hidden) if sandbox.proxy else None
    _refuse_if_exposing(folder, [*sandbox.hidden, Path("/proc"), Path("/dev"), *_ALWAYS_HIDDEN])
    covers = home.options() if home else []
    seals: list[str] = []
    for path in sorted(present):
        if not present.isdisjoint(path.parents) or (home and home.hides(path)):
            continue
        if path.is_dir():
            covers += ["--tmpfs", str(path)]
            seals += ["--remount-ro", str(path)]
        else:
            covers += ["--ro-bind", os.devnull, str(path)]
    for path in sandbox.given:
        covers += ["--ro-bind", str(path), str(path)]
    # The working folder is usually inside a covered one, which must stay writable until it is mounted.
    work = sandbox.folder_mount or ("--bind", str(folder), str(folder))
    return [*covers, *work, *seals, "--chdir", str(folder)]


@contextmanager
def _confined(mounts: Sequence[str]) -> Iterator[tuple[list[str], list[int]]]:
    if sys.platform != "linux":
        raise unavailable(f"this system is {sys.platform}")
    program = shutil.which("bwrap")
    if program is None:
        raise unavailable("bwrap is not on the PATH")
    machine = os.uname().machine
    if machine not in seccomp.MACHINES:
        raise unavailable(f"it supports {' and '.join(seccomp.MACHINES)}, and this machine is {machine}")
    with _in_memory("--seccomp", seccomp.program(machine)) as (rules, fds):
        yield [program, *_SYSTEM, *mounts, *rules], fds


def _refuse_if_exposing(folder: Path, hidden: Sequence[Path]) -> None:
    # Covering is not enough there: a command could rename a folder above the path and plant its own.
    for path in map(Path.absolute, hidden):
        holders = [parent.resolve() for parent in path.parents]
        if any(place.is_relative_to(folder) for place in [path.resolve(), *holders]):
            raise TerminalError(
                f'the working folder "{folder}" contains "{path}", which the sandbox must hide. '
                "Give the task a workdir of its own"
            )
