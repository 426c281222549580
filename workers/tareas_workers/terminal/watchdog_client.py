"""This process's line to its watchdog, which is started on first use and replaced when it dies."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tareas_workers.interpreter import interpreter_environment
from tareas_workers.terminal import watchdog

log = logging.getLogger(__name__)


class WatchdogClient:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._orders: dict[int | str, bytes] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._pipe = -1
        os.register_at_fork(
            before=self._lock.acquire, after_in_parent=self._lock.release, after_in_child=self._disown
        )

    def watch(self, pid: int, tag: str, until: float) -> bool:
        """True when the order is in a watchdog's pipe, where it outlives this process."""
        return self._give(pid, f"watch {pid} {tag} {until}\n")

    @contextmanager
    def if_killed(self, program: Sequence[str]) -> Iterator[None]:
        """If this process dies in the block, the watchdog ends its commands and then runs `program`."""
        key, words = os.urandom(8).hex(), " ".join(os.fsencode(word).hex() for word in program)
        self._give(key, f"tidy {key} {words}\n")
        try:
            yield
        finally:
            self._withdraw(key, f"tidy {key}\n")

    def interrupt(self, pid: int) -> None:
        with self._lock:
            order = b"interrupt %d\n" % pid
            if not self._send(order) and self._replace():
                self._send(order)

    def forget(self, pid: int) -> None:
        self._withdraw(pid, f"forget {pid}\n")

    def _give(self, key: int | str, order: str) -> bool:
        with self._lock:
            self._orders[key] = order.encode()
            return self._send(self._orders[key]) or self._replace()

    def _withdraw(self, key: int | str, order: str) -> None:
        with self._lock:
            self._orders.pop(key, None)
            if not self._send(order.encode()) and self._process is not None:
                self._replace()

    def _send(self, order: bytes) -> bool:
        try:
            # The pipe does not block: a watchdog that has let it fill is as good as dead.
            os.write(self._pipe, order)
        except OSError:
            return False
        return True

    def _replace(self) -> bool:
        if self._process is not None:
            # Killed before its pipe closes, or it would take that for the worker's death.
            self._process.kill()
            self._hang_up()
        if not self._orders:
            return False
        try:
            self._start()
        except (OSError, RuntimeError) as error:
            log.error("Cannot start the watchdog for commands: %s", error)
            return False
        return all(map(self._send, self._orders.values()))

    def _start(self) -> None:
        reader, writer = os.pipe()
        try:
            process = subprocess.Popen(
                [sys.executable, "-P", "-S", watchdog.__file__],
                stdin=reader,
                stdout=subprocess.PIPE,
                cwd="/",
                env=interpreter_environment(),
                start_new_session=True,
            )
            threading.Thread(target=self._outlive, args=[process], name="watchdog", daemon=True).start()
            assert process.stdout is not None
            with process.stdout:
                if not process.stdout.read(1):
                    raise OSError("it exited at once")
        except BaseException:
            os.close(writer)
            raise
        finally:
            os.close(reader)
        os.set_blocking(writer, False)
        self._process, self._pipe = process, writer

    def _outlive(self, process: "subprocess.Popen[bytes]") -> None:
        process.wait()
        with self._lock:
            if self._process is process:
                self._replace()

    def _hang_up(self) -> None:
        if self._process is not None:
            os.close(self._pipe)
        self._process, self._pipe = None, -1

    def _disown(self) -> None:
        # A forked child that kept the pipe open would hide its parent's death from the watchdog.
        self._hang_up()
        self._orders.clear()
        self._lock.release()


watchdog_client = WatchdogClient()
