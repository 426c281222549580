"""Once a command is being ended, no later part of its line starts."""

import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tareas_workers.sandbox.sandbox import Sandbox
from tareas_workers.terminal import clock, watchdog
from tests.terminal.processes import ends, process_in, sleeper, wait_until, watchdogs_of

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("bwrap"), reason="needs Linux and bubblewrap"
)

# `timeout` moves to a process group of its own.
SLOW = "timeout 900 sh slow"
LINES = [
    f"{SLOW}; : > ran",
    f"({SLOW} || : > ran); true",
    f"timeout 900 sh -c '{SLOW}; : > ran'; true",
    f"nohup timeout 900 bash -c '{SLOW}; : > ran'; true",
    f"{SLOW} | {{ cat; : > ran; }}",
    f"set -m; {SLOW}; : > ran",
    f"trap '' TERM; {SLOW}; : > ran",
    f"trap : EXIT INT TERM; {SLOW}; : > ran",
    f"sh -c 'trap : TERM; {SLOW}; : > ran'",
]


@pytest.fixture(autouse=True)
def slow(tmp_path):
    (tmp_path / "slow").write_text("echo $$ > child; exec sleep 913")


@pytest.mark.parametrize("ending", ["terminate", "kill"])
@pytest.mark.parametrize("line", LINES)
def test_however_long_the_watchdog_is_held_up_between_two_signals(tmp_path, monkeypatch, line, ending):
    def held_up(send):
        def slowly(*arguments):
            send(*arguments)
            time.sleep(0.02)

        return slowly

    with subprocess.Popen(["bash", "-c", line], cwd=tmp_path, start_new_session=True) as shell:
        process_in(tmp_path / "child")
        processes = psutil.Process(shell.pid).children(recursive=True)
        family = watchdog.Family({shell.pid: b"untagged"})
        with monkeypatch.context() as patch:
            for name in ("kill", "killpg"):
                patch.setattr(watchdog.os, name, held_up(getattr(watchdog.os, name)))
            getattr(family, ending)()
        family.kill()
    assert all(map(ends, processes))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("sandbox", [None, Sandbox(())], ids=["plain", "sandboxed"])
@pytest.mark.parametrize("ending", ["stopped", "lease"])
def test_after_a_cancel_or_a_lost_lease(start, lease, tmp_path, sandbox, ending):
    folders = [tmp_path / str(number) for number in range(len(LINES))]
    futures = []
    for folder, line in zip(folders, LINES, strict=True):
        folder.mkdir()
        shutil.copy(tmp_path / "slow", folder)
        futures.append(start(line, workdir=folder, sandbox=sandbox))
    wait_until(lambda: all((folder / "child").exists() for folder in folders))
    if ending == "stopped":
        lease.stop()
    else:
        lease.extend(clock())
    assert {future.result().ending for future in futures} == {ending}
    assert list(tmp_path.glob("*/ran")) == []


def test_a_dead_worker_breaks_no_pipe_that_would_move_the_line_on(tmp_path):
    line = f"{sleeper('child')} & sh -c 'echo $$ > writer; exec yes'; : > ran"
    arguments = [sys.executable, Path(__file__).with_name("worker.py"), line]
    with psutil.Popen(arguments, cwd=tmp_path, stdin=subprocess.PIPE) as worker:
        child, writer = process_in(tmp_path / "child"), process_in(tmp_path / "writer")
        [guard] = watchdogs_of(worker)
        guard.suspend()
        worker.kill()
        worker.wait()
        # Time in which it would die of a broken pipe, and its shell go on.
        with suppress(psutil.TimeoutExpired):
            writer.wait(0.3)
        guard.send_signal(signal.SIGCONT)
        assert ends(child) and ends(writer)
    assert not (tmp_path / "ran").exists()
