"""A shell in a process group of its own, and the pipes to it."""

import os
import selectors
import signal
import socket
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from tareas_workers.terminal.background import LEFT_RUNNING
from tareas_workers.terminal.error_output import ErrorOutput
from tareas_workers.terminal.output import Output
from tareas_workers.terminal.pipelines import Complaints
from tareas_workers.terminal.shell import QUESTION, STAGE_FAILED, STARTING
from tareas_workers.terminal.watchdog import signal_group

_CHUNK = 65536
_LARGEST_PIPE = 16 * _CHUNK


class Process:
    def __init__(
        self,
        arguments: Sequence[str],
        workdir: Path,
        env: Mapping[str, str],
        start: Callable[..., subprocess.Popen[bytes]],
        output: Output,
        errors: ErrorOutput | None = None,
    ) -> None:
        """`start` is like `Popen`. Without `errors`, standard error shares the pipe of the output."""
        self.started = False
        self.exited = False
        self.silent = False
        self.left_running_in_sandbox = False
        self.stage_failed = False
        self._output, self._errors = output, errors
        self._complaints = Complaints()
        self._unsent = memoryview(b"")
        self._lock = threading.Lock()
        self._woken, self._waker = os.pipe()
        with ExitStack() as on_failure:
            on_failure.callback(self._close_waker)
            self._stdin, theirs = socket.socketpair()
            on_failure.enter_context(self._stdin)
            with theirs:
                theirs.setblocking(True)
                self._shell = start(
                    arguments,
                    bufsize=0,
                    stdin=theirs.fileno(),
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE if errors else subprocess.STDOUT,
                    cwd=workdir,
                    env=env,
                    start_new_session=True,
                )
            on_failure.pop_all()
        assert self._shell.stdout is not None
        self.pid, self._stdout = self._shell.pid, self._shell.stdout
        self._stdin.setblocking(False)
        os.set_blocking(self._stdout.fileno(), False)
        # Unlike select, poll takes high descriptors; unlike epoll, it needs none of its own.
        self._selector = selectors.PollSelector()
        self._selector.register(self._stdout, selectors.EVENT_READ, self._read)
        if stderr := self._shell.stderr:
            os.set_blocking(stderr.fileno(), False)
            self._selector.register(stderr, selectors.EVENT_READ, self._read_errors)
        self._selector.register(self._woken, selectors.EVENT_READ, lambda: os.read(self._woken, _CHUNK))
        try:
            threading.Thread(target=self._await_exit, name=f"command-{self.pid}", daemon=True).start()
        except RuntimeError:
            self.close()
            raise

    def send(self, line: bytes) -> None:
        """Queue the command, which `pump` then writes."""
        self._unsent = memoryview(line)
        self._selector.register(self._stdin, selectors.EVENT_WRITE, self._write)

    def stop_sending(self) -> None:
        """Stop writing the command. A shell that has only part of it exits without running it."""
        if self._unsent:
            self._hang_up()

    def pump(self, timeout: float) -> bool:
        """Wait for the pipes, the shell's exit or `wake`. False when nothing happened."""
        ready = self._selector.select(timeout)
        with self._output.turn():
            for key, _ in ready:
                key.data()
        return bool(ready)

    def wake(self) -> None:
        with self._lock:
            if self._waker >= 0:
                os.write(self._waker, b".")

    def kill(self) -> None:
        """Kill whatever is left of the group and read what it had written."""
        self.stop_sending()
        signal_group(self.pid, signal.SIGKILL)
        self._catch_up()
        if self._errors:
            self._errors.release()

    def close(self) -> int | None:
        """The exit status as a shell reports it, or None if the shell could not be ended."""
        self._hang_up()
        self._stdout.close()
        if self._shell.stderr:
            self._shell.stderr.close()
        self._close_waker()
        try:
            status = self._shell.wait(None if self.exited else 0.1)
        except subprocess.TimeoutExpired:
            return None
        return status if status >= 0 else 128 - status

    def _catch_up(self) -> None:
        # Bounded, because a process may write for ever.
        for _ in range(_LARGEST_PIPE // _CHUNK):
            if not self._read() | self._read_errors():
                break

    def _read_errors(self) -> bool:
        stderr = self._shell.stderr
        if not (stderr and self._errors) or stderr.closed:
            return False
        try:
            chunk = os.read(stderr.fileno(), _CHUNK)
        except BlockingIOError:
            return False
        if not chunk:
            self._selector.unregister(stderr)
            stderr.close()
        self._errors.add(chunk)
        self._complaints.read(chunk)
        return True

    def _read(self) -> bool:
        if self.silent:
            return False
        try:
            chunk = os.read(self._stdout.fileno(), _CHUNK)
        except BlockingIOError:
            return False
        if not chunk:
            self.silent = True
            self._selector.unregister(self._stdout)
        elif not self.started and STARTING in chunk:
            self.started = True
            chunk = chunk.replace(STARTING, b"", 1)
        self._output.add(chunk)
        self._complaints.read(chunk)
        return True

    def _write(self) -> None:
        try:
            self._unsent = self._unsent[self._stdin.send(self._unsent) :]
        except BlockingIOError:
            return
        except ConnectionError:
            self._hang_up()
            return
        if not self._unsent:
            self._selector.modify(self._stdin, selectors.EVENT_READ, self._listen)

    def _listen(self) -> None:
        try:
            said = self._stdin.recv(_CHUNK)
            self.left_running_in_sandbox |= LEFT_RUNNING in said
            self.stage_failed |= STAGE_FAILED in said
            if questions := said.count(QUESTION):
                self._catch_up()
                self._stdin.send(self._complaints.answer() * questions)
        except BlockingIOError:
            return
        except ConnectionError:
            said = b""
        if not said:
            self._hang_up()

    def _hang_up(self) -> None:
        if self._stdin.fileno() >= 0:
            with suppress(KeyError):
                self._selector.unregister(self._stdin)
            self._stdin.close()

    def _await_exit(self) -> None:
        if hasattr(os, "waitid"):
            # Left unreaped, so that its id cannot pass to a stranger while we may still signal it.
            with suppress(ChildProcessError):
                os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        else:
            self._shell.wait()
        self.exited = True
        self.wake()

    def _close_waker(self) -> None:
        with self._lock:
            os.close(self._woken)
            os.close(self._waker)
            self._waker = -1
