"""The process that ends commands when their worker cannot.

It is run as a script, without site-packages, so it imports only the standard library. It reads:

    watch PID TAG UNTIL    kill this command when the clock reaches UNTIL, or when the input ends
    interrupt PID          ask it to stop now, and kill it a moment later
    forget PID             it is over
    tidy KEY WORD...       run this program once the input has ended; its words are in hexadecimal
    tidy KEY               that is no longer needed
"""

import os
import select
import signal
import sys
import time
from contextlib import suppress

# Every process of a command inherits this variable, which finds those that left its group.
TAG_VARIABLE = "COMMAND_TAG"
GRACE_SECS = 0.25
# Timers stand still while the host sleeps, so no wait may be long.
LONGEST_WAIT_SECS = 1.0

_SHELLS = frozenset({"sh", "bash", "dash", "ash", "busybox", "zsh", "ksh", "ksh93", "mksh", "fish", "tcsh"})
# A shell that traps or ignores SIGTERM goes on with its line. This ends it, and bash still runs an EXIT trap.
_UNTRAPPED = signal.SIGVTALRM

# On macOS it is CLOCK_MONOTONIC that counts through sleep.
_CLOCK: int = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def clock() -> float:
    """Seconds on a clock that all processes share, that is never set, and that counts through sleep."""
    return time.clock_gettime(_CLOCK)


def signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


class Family:
    """The processes of some commands. They are taken together because each search reads all of /proc."""

    def __init__(self, tags: dict[int, bytes]) -> None:
        self._marks = {b"%s=%s" % (TAG_VARIABLE.encode(), tag) for tag in tags.values()}
        # In both of these, parents come before their children.
        self._groups = dict.fromkeys(tags)
        self._shells: list[int] = []

    def terminate(self) -> None:
        """Programs get SIGTERM, to clean up."""
        self._freeze_and_end_shells(_UNTRAPPED)
        self._signal(signal.SIGTERM)
        self._signal(signal.SIGCONT)

    def kill(self) -> None:
        self._freeze_and_end_shells(signal.SIGKILL)
        self._signal(signal.SIGKILL)

    def _freeze_and_end_shells(self, number: int) -> None:
        """A shell that saw its child die would start its next command, so the shells go first."""
        # Stopped processes keep their children and make no more.
        for _ in range(5):
            self._signal(signal.SIGSTOP)
            if not self._search():
                break
        for pid in self._shells:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)

    def _signal(self, number: int) -> None:
        for group in self._groups:
            signal_group(group, number)

    def _search(self) -> bool:
        known = len(self._groups)
        children: dict[int, list[tuple[int, int]]] = {}
        parents = {}
        for pid, parent, group, session in _processes():
            children.setdefault(parent, []).append((pid, group))
            if group in self._groups or session in self._groups or self._is_marked(pid):
                parents[pid, group] = parent
        found = {pid for pid, _ in parents}
        members = [member for member, parent in parents.items() if parent not in found]
        for pid, group in members:
            # Zero stands for a group in another namespace, and to killpg it means our own.
            if group:
                self._groups[group] = None
            members += children.pop(pid, [])
        self._shells = [pid for pid, _ in members if _program_of(pid) in _SHELLS]
        return len(self._groups) > known

    def _is_marked(self, pid: int) -> bool:
        return not self._marks.isdisjoint(read_or_empty(f"/proc/{pid}/environ").split(b"\0"))


def _processes() -> list[tuple[int, int, int, int]]:
    """Each process as (id, parent, group, session)."""
    if sys.platform != "linux":
        with os.popen("/bin/ps -A -o pid= -o ppid= -o pgid=") as listing:
            return [(int(pid), int(parent), int(group), 0) for pid, parent, group in map(str.split, listing)]
    found = []
    with suppress(OSError):
        for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208 (pathlib is slow to import)
            if fields := read_or_empty(f"/proc/{name}/stat").rpartition(b")")[2].split():
                found.append((int(name), int(fields[1]), int(fields[2]), int(fields[3])))
    return found


def _program_of(pid: int) -> str:
    path = ""
    if sys.platform != "linux":
        with os.popen(f"/bin/ps -o ucomm= -p {pid}") as listing:
            path = listing.read().strip()
    else:
        with suppress(OSError):
            path = os.readlink(f"/proc/{pid}/exe").removesuffix(" (deleted)")  # noqa: PTH115
    return path.rpartition("/")[2]


def read_or_empty(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()
    except OSError:
        return b""


class Watchdog:
    def __init__(self) -> None:
        self._watched: dict[int, tuple[bytes, float]] = {}
        self._interrupted: dict[int, bytes] = {}
        self._dying: list[tuple[float, Family]] = []
        self._tidying: dict[bytes, list[bytes]] = {}
        self._unfinished_line = b""

    def serve(self) -> None:
        while True:
            # The clock is read before the input, so an extension sent in time is always honoured.
            now = clock()
            if not self._read_orders():
                self._kill_due(float("inf"))
                for words in self._tidying.values():
                    os.spawnv(os.P_WAIT, words[0], words)
                return
            self._kill_due(now)
            select.select([0], [], [], self._time_to_wait())

    def _read_orders(self) -> bool:
        with suppress(BlockingIOError):
            while chunk := os.read(0, 65536):
                *lines, self._unfinished_line = (self._unfinished_line + chunk).split(b"\n")
                for line in lines:
                    self._obey(line)
            return False
        return True

    def _obey(self, line: bytes) -> None:
        match line.split():
            case [b"watch", pid, tag, until]:
                self._watched[int(pid)] = (tag, float(until))
            case [b"interrupt", pid] if int(pid) in self._watched:
                self._interrupted[int(pid)] = self._watched.pop(int(pid))[0]
            case [b"forget", pid]:
                self._watched.pop(int(pid), None)
            case [b"tidy", key]:
                self._tidying.pop(key, None)
            case [b"tidy", key, *words]:
                self._tidying[key] = [bytes.fromhex(word.decode()) for word in words]

    def _kill_due(self, now: float) -> None:
        if due := [pid for pid, (_, until) in self._watched.items() if until <= now]:
            Family({pid: self._watched.pop(pid)[0] for pid in due}).kill()
        if self._interrupted:
            family = Family(self._interrupted)
            self._interrupted = {}
            family.terminate()
            self._dying.append((clock() + GRACE_SECS, family))
        while self._dying and self._dying[0][0] <= now:
            self._dying.pop(0)[1].kill()

    def _time_to_wait(self) -> float | None:
        moments = [until for _, until in self._watched.values()] + [when for when, _ in self._dying]
        return min(max(min(moments) - clock(), 0), LONGEST_WAIT_SECS) if moments else None


if __name__ == "__main__":
    # A service manager signals every process of the service, and this one must be the last to go.
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_IGN)
    os.set_blocking(0, False)
    os.write(1, b"ready")
    Watchdog().serve()
