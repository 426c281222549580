"""One command, from its start to its result."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tareas.text.masking import Mask
from tareas_workers.errors import TerminalError
from tareas_workers.sandbox.bubblewrap import Bubblewrap, unavailable
from tareas_workers.sandbox.sandbox import Sandbox
from tareas_workers.terminal import pipelines, shell
from tareas_workers.terminal.background import LINGER_SECS, Background, group_lives, sandbox_lookout
from tareas_workers.terminal.error_output import ErrorOutput
from tareas_workers.terminal.lease import Hold, LocalLease
from tareas_workers.terminal.limits import Limits, sandbox_thread_limit
from tareas_workers.terminal.output import Output
from tareas_workers.terminal.process import Process
from tareas_workers.terminal.process_tree import ProcessTree
from tareas_workers.terminal.watchdog import GRACE_SECS, LONGEST_WAIT_SECS, TAG_VARIABLE, clock, signal_group
from tareas_workers.terminal.watchdog_client import watchdog_client

StopCause = Literal["exited", "timeout", "stopped", "lease"]

# Most commands end sooner, and nobody needs to watch them.
_BRIEF_SECS = 0.5
_KILLED = 128 + signal.SIGKILL


@dataclass(frozen=True)
class Result:
    """`exit_code` is None unless the command exited; a death by signal N reads 128 + N."""

    exit_code: int | None
    output: str
    ending: StopCause
    # Set only where `output` is cut.
    whole_output: str | None = None
    # Its shell exited with processes in the background, which were then ended.
    left_running: bool = False
    # Why it was killed, as a clause: "started more than 512 processes". It then reads as exit code 137.
    limit: str | None = None
    # With `notice_errors`, a sign of failure besides the exit code, as a clause: "printed an error".
    error: str | None = None
    # Loopback ports that it dialled in a sandbox where nothing served them, as entries for `hosts`.
    unanswered: tuple[str, ...] = ()


def run(
    command: str,
    *,
    workdir: Path,
    env: Mapping[str, str],
    timeout: float,
    lease: LocalLease,
    mask: Mask,
    sandbox: Sandbox | None = None,
    prefix: Sequence[str] = (),
    pipefail: bool = True,
    await_background: bool = False,
    notice_errors: bool = False,
    max_memory: int | None = None,
    max_processes: int | None = None,
    check_disk: Callable[[], str | None] | None = None,
    on_output: Callable[[Output], None] | None = None,
    on_bytes: Callable[[bytes], None] | None = None,
) -> Result:
    """Run `command` to its end. With no time or no lease left, nothing starts and the ending says why.

    With `await_background` the end comes when its background jobs are over too. Otherwise they are killed.
    `max_memory`, in bytes, and `max_processes` bound all of its processes together, at any one time.
    `check_disk` is asked along with them, and may give a reason to end it.
    `on_output` is called as a longer command's output grows,
    and must not wait. Nor must `on_bytes`, which gets all of it.
    """
    shell.check(command)
    line = shell.as_line(pipelines.forgiving(command) if pipefail and shell.is_bash() else command)
    deadline = clock() + timeout
    if refusal := _reason_to_end(lease, lease.expired, deadline):
        return Result(None, "", refusal)

    tag = os.urandom(8).hex()
    output = Output(mask, on_bytes)
    max_threads = sandbox_thread_limit(max_processes) if sandbox else None
    arguments = shell.arguments(pipefail=pipefail, max_threads=max_threads)
    errors = ErrorOutput(output) if notice_errors else None
    bubblewrap = Bubblewrap(sandbox, workdir, prefix) if sandbox else None
    arguments = [*(sandbox_lookout(waits=await_background) if sandbox else prefix), *arguments]
    process = _start(arguments, workdir, {**env, TAG_VARIABLE: tag}, bubblewrap, output, errors)
    background = Background(process.pid) if await_background and not sandbox else None
    hold = Hold(process.pid, tag, process.wake)
    tree = ProcessTree(process.pid, tag)
    limits = Limits(tree, max_memory, max_processes, check_disk, sandboxed=sandbox is not None)
    try:
        with lease.holding(hold):
            try:
                process.send(line)
                ending = _follow(process, background, lease, hold, deadline, limits, output, on_output)
                # The watchdog may have ended the background jobs of a shell that had exited by itself.
                awaited = bool(background and background.next_look)
                if ending == "exited":
                    left_running = _left_running(process, sandboxed=sandbox is not None) and not (
                        sandbox and await_background
                    )
                else:
                    left_running = awaited or process.left_running_in_sandbox
            finally:
                # It is still running only if this code has raised, or the watchdog has not yet ended it.
                if not process.exited:
                    tree.kill()
                process.kill()
    finally:
        exit_code = process.close()
        if bubblewrap:
            bubblewrap.await_end()

    shown, whole = output.texts(cut_short=ending != "exited" or bool(limits.exceeded))
    if limits.exceeded:
        return Result(_KILLED, shown, "exited", whole, limit=limits.exceeded)
    if ending == "exited" and (exit_code == _KILLED or awaited) and lease.has_lost(hold):
        ending = "lease"
    if ending == "exited" and not process.started:
        cause = shown.strip() or f"exit status {exit_code}"
        raise unavailable(cause) if sandbox else TerminalError(f"the shell did not start: {cause}")
    error = "printed an error" if errors and errors.has_error else None
    if errors and process.stage_failed:
        error = "had a failing command in a pipeline"
    status, unanswered = (
        exit_code if ending == "exited" else None,
        bubblewrap.unanswered if bubblewrap else (),
    )
    return Result(status, shown, ending, whole, left_running, error=error, unanswered=unanswered)


def _start(
    arguments: list[str],
    workdir: Path,
    env: Mapping[str, str],
    bubblewrap: Bubblewrap | None,
    output: Output,
    errors: ErrorOutput | None,
) -> Process:
    try:
        return Process(
            arguments, workdir, env, bubblewrap.start if bubblewrap else subprocess.Popen, output, errors
        )
    except (OSError, ValueError, RuntimeError) as error:
        if isinstance(error, OSError) and str(error.filename) == str(workdir):
            raise TerminalError(f'cannot use the working folder "{workdir}": {error.strerror}') from None
        raise TerminalError(f"the shell did not start: {error}") from None


def _follow(
    process: Process,
    background: Background | None,
    lease: LocalLease,
    hold: Hold,
    deadline: float,
    limits: Limits,
    output: Output,
    on_output: Callable[[Output], None] | None,
) -> StopCause:
    told_length, tell_from = 0, clock() + _BRIEF_SECS
    # `process.exited` is read once in each round, since another thread sets it.
    while not (exited := process.exited) or (background and background.lives()):
        if ending := _reason_to_end(lease, lease.has_lost(hold), deadline):
            process.stop_sending()
            signal_group(process.pid, signal.SIGSTOP)
            # The watchdog ends it, because searching for descendants in many threads at once is slow.
            watchdog_client.interrupt(process.pid)
            _wait_for_silence(process, 2 * GRACE_SECS)
            return ending
        limits.enforce()
        wake_at = min(deadline, limits.next_check)
        if exited and background:
            wake_at = min(wake_at, background.next_look)
        if on_output and len(output) > told_length:
            if clock() < tell_from:
                wake_at = min(wake_at, tell_from)
            else:
                told_length = len(output)
                on_output(output)
        process.pump(min(wake_at - clock(), LONGEST_WAIT_SECS))
    return "exited"


def _left_running(process: Process, *, sandboxed: bool) -> bool:
    """Whether it left processes running. Those that are about to exit get a moment to do so."""
    deadline = clock() + LINGER_SECS
    _wait_for_silence(process, LINGER_SECS)
    process.pump(0)
    if sandboxed:
        return process.left_running_in_sandbox
    while (lives := group_lives(process.pid)) and clock() < deadline:
        process.pump(LINGER_SECS / 10)
    return lives


def _reason_to_end(lease: LocalLease, lost: bool, deadline: float) -> StopCause | None:
    if lease.stopped.is_set():
        return "stopped"
    if lost:
        return "lease"
    return "timeout" if clock() >= deadline else None


def _wait_for_silence(process: Process, seconds: float) -> None:
    deadline = clock() + seconds
    while not (process.exited and process.silent) and (left := deadline - clock()) > 0:
        process.pump(left)
