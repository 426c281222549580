import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from tareas_workers.errors import TerminalError
from tareas_workers.terminal import watchdog
from tareas_workers.terminal.watchdog_client import WatchdogClient
from tests.terminal.processes import ESCAPE, ends, is_over, process_in, sleeper, wait_until, watchdogs_of

STUBBORN = f"trap '' TERM INT HUP; {ESCAPE} {sleeper('escaped')} & {sleeper('child')} & wait"


@pytest.fixture
def start_worker(tmp_path):
    with ExitStack() as stack:

        def start(command):
            worker = psutil.Popen(
                [sys.executable, Path(__file__).with_name("worker.py"), command],
                cwd=tmp_path,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
            stack.enter_context(worker)
            stack.callback(lambda: is_over(worker) or worker.kill())
            return worker

        yield start


def order(worker, text):
    print(text, file=worker.stdin, flush=True)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_commands_and_watchdog_end_with_the_workers_process_group(start_worker, tmp_path, number):
    worker = start_worker(STUBBORN)
    processes = [process_in(tmp_path / "child"), process_in(tmp_path / "escaped")]
    [guard] = watchdogs_of(worker)
    os.killpg(worker.pid, number)
    assert all(map(ends, [*processes, guard]))


def test_frozen_workers_command_ends_and_the_woken_worker_knows_why(start_worker, tmp_path):
    worker = start_worker(STUBBORN)
    processes = [process_in(tmp_path / "child"), process_in(tmp_path / "escaped")]
    order(worker, "freeze 0.3")
    wait_until(lambda: worker.status() == psutil.STATUS_STOPPED)
    assert all(map(ends, processes))
    worker.resume()
    assert worker.stdout.readline() == "lease\n"


def test_killed_watchdog_is_replaced_by_one_that_knows_the_running_command(start_worker, tmp_path):
    worker = start_worker(sleeper("child"))
    child = process_in(tmp_path / "child")
    [first] = watchdogs_of(worker)
    first.kill()
    wait_until(lambda: set(watchdogs_of(worker)) - {first})
    # The extension waits for the replacement to be ready, and the freeze for the extension.
    order(worker, "freeze 600")
    wait_until(lambda: worker.status() == psutil.STATUS_STOPPED)
    assert not is_over(child)
    worker.kill()
    assert ends(child)


def test_forked_child_has_its_own_watchdog_and_does_not_hide_its_parents_death(start_worker, tmp_path):
    worker = start_worker(sleeper("child"))
    child = process_in(tmp_path / "child")
    order(worker, "fork")
    forked = process_in(tmp_path / "forked")
    try:
        assert worker.stdout.readline() == "exited\n"
        assert len(watchdogs_of(forked)) == 1
        worker.kill()
        assert ends(child)
    finally:
        forked.kill()


def test_no_command_runs_without_a_watchdog(sh, tmp_path, monkeypatch):
    monkeypatch.setattr("tareas_workers.terminal.lease.watchdog_client", WatchdogClient())
    monkeypatch.setattr(watchdog, "__file__", os.devnull)
    with pytest.raises(TerminalError, match="watchdog"):
        sh("touch ran")
    assert not (tmp_path / "ran").exists()
