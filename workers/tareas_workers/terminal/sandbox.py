"""Confines a command with bubblewrap."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tareas_workers.terminal import seccomp
from tareas_workers.terminal.errors import TerminalError

_SYSTEM = (
    *("--unshare-all", "--die-with-parent", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc"),
    *("--tmpfs", "/tmp", "--setenv", "TMPDIR", "/tmp"),
)
_ALWAYS_HIDDEN = (Path("/run"), Path("/var/run"))
# SQLite keeps its newest rows beside the database file.
_COMPANION_SUFFIXES = ("-wal", "-shm", "-journal")


@dataclass(frozen=True)
class Sandbox:
    """`hidden` names the files and folders that a command must not read."""

    hidden: tuple[Path, ...]


def check_sandbox() -> None:
    """Raise TerminalError unless a sandbox can be made on this host."""
    try:
        with _confined([]) as (prefix, fds):
            trial = subprocess.run(
                [*prefix, "/bin/sh", "-c", ":"],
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
    return TerminalError(
        f"the sandbox is unavailable: {cause}. It needs Linux with user namespaces allowed, "
        "and bubblewrap (apt install bubblewrap, or dnf install bubblewrap)"
    )


@contextmanager
def bubblewrap(sandbox: Sandbox, workdir: Path) -> Iterator[tuple[Sequence[str], Sequence[int]]]:
    """The arguments to put before a program's own, and the descriptors that it must inherit."""
    folder = workdir.resolve()
    _refuse_if_exposing(folder, [*sandbox.hidden, Path("/proc"), Path("/dev"), *_ALWAYS_HIDDEN])
    covers: list[str] = []
    seals: list[str] = []
    for path in _to_cover([*sandbox.hidden, *_ALWAYS_HIDDEN]):
        if path.is_dir():
            covers += ["--tmpfs", str(path)]
            seals += ["--remount-ro", str(path)]
        else:
            covers += ["--ro-bind", os.devnull, str(path)]
    # The working folder is usually inside a covered one, which must stay writable until it is mounted.
    with _confined([*covers, "--bind", str(folder), str(folder), *seals, "--chdir", str(folder)]) as launch:
        yield launch


@contextmanager
def _confined(mounts: Sequence[str]) -> Iterator[tuple[Sequence[str], Sequence[int]]]:
    if sys.platform != "linux":
        raise unavailable(f"this system is {sys.platform}")
    program = shutil.which("bwrap")
    if program is None:
        raise unavailable("bwrap is not on the PATH")
    machine = os.uname().machine
    if machine not in seccomp.MACHINES:
        raise unavailable(f"it supports {' and '.join(seccomp.MACHINES)}, and this machine is {machine}")
    with os.fdopen(os.memfd_create("seccomp"), "w+b") as rules:
        rules.write(seccomp.program(machine))
        rules.seek(0)
        yield [program, *_SYSTEM, *mounts, "--seccomp", str(rules.fileno()), "--"], [rules.fileno()]


def _refuse_if_exposing(folder: Path, hidden: Sequence[Path]) -> None:
    # Covering is not enough there: a command could rename a folder above the path and plant its own.
    for path in map(Path.absolute, hidden):
        holders = [parent.resolve() for parent in path.parents]
        if any(place.is_relative_to(folder) for place in [path.resolve(), *holders]):
            raise TerminalError(
                f'the working folder "{folder}" contains "{path}", which the sandbox must hide. '
                "Give the task a workdir of its own"
            )


def _to_cover(hidden: Sequence[Path]) -> list[Path]:
    named = {path.resolve() for path in hidden}
    named |= {Path(f"{path}{suffix}") for path in named for suffix in _COMPANION_SUFFIXES}
    present = {path for path in named if path.exists()}
    return sorted(path for path in present if present.isdisjoint(path.parents))
