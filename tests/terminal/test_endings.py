import sys

import pytest

from tareas_workers.terminal import LocalLease, Result, clock
from tests.terminal.processes import ESCAPE, ends, is_over, process_in, sleeper

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc")


def test_timeout_ends_children_that_ignore_sigterm_and_keeps_the_output(start, tmp_path):
    future = start(f"trap '' TERM; echo begun; {sleeper('child')} & wait", timeout=1)
    child = process_in(tmp_path / "child")
    assert future.result() == Result(None, "begun\n", "timeout")
    assert ends(child)


def test_stop_ends_a_running_command_and_lets_it_clean_up(start, lease, tmp_path):
    future = start(f"trap 'echo cleaned' EXIT; {sleeper('child')} & wait")
    child = process_in(tmp_path / "child")
    lease.stop()
    assert future.result() == Result(None, "cleaned\n", "stopped")
    assert ends(child)


def test_a_stopped_program_gets_sigterm_and_a_moment_to_clean_up(start, lease, tmp_path):
    (tmp_path / "program.py").write_text(
        "import os, signal\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])\n"
        "with open('child', 'w') as file: file.write(str(os.getpid()))\n"
        "print(signal.Signals(signal.sigwait([signal.SIGTERM])).name, flush=True)\n"
    )
    future = start(f"{sys.executable} -S program.py; echo next")
    process_in(tmp_path / "child")
    lease.stop()
    assert future.result() == Result(None, "SIGTERM\n", "stopped")


def test_stop_ends_a_command_that_floods_its_output(start, lease, tmp_path):
    future = start("echo $$ > shell; yes")
    process_in(tmp_path / "shell")
    lease.stop()
    assert future.result().ending == "stopped"


@pytest.mark.parametrize(
    "escape",
    [
        pytest.param("env -i {} & wait", id="child without the environment"),
        pytest.param("({} &); sleep 60", id="orphan", marks=linux_only),
    ],
)
def test_interruption_ends_a_descendant_that_left_the_group(start, lease, tmp_path, escape):
    start("trap '' TERM; " + escape.format(f"{ESCAPE} {sleeper('escaped')}"))
    escaped = process_in(tmp_path / "escaped")
    lease.stop()
    assert ends(escaped)


def test_interruption_spares_other_commands(start, lease, tmp_path):
    other = LocalLease(clock() + 600)
    start(sleeper("kept"))
    future = start(sleeper("stopped"), lease=other)
    kept, _ = process_in(tmp_path / "kept"), process_in(tmp_path / "stopped")
    other.stop()
    assert future.result().ending == "stopped"
    assert not is_over(kept)


def test_background_child_neither_holds_the_call_nor_outlives_it(start, tmp_path):
    future = start(f"{sleeper('child')} & until [ -e go ]; do sleep 0.01; done; echo done")
    child = process_in(tmp_path / "child")
    (tmp_path / "go").touch()
    assert future.result(timeout=20) == Result(0, "done\n", "exited", left_running=True)
    assert ends(child)


def test_daemon_left_by_a_finished_command_lives_on_without_holding_the_call(sh, tmp_path):
    result = sh(f"{ESCAPE} {sleeper('daemon')} & until [ -s daemon ]; do sleep 0.01; done")
    daemon = process_in(tmp_path / "daemon")
    survived = not is_over(daemon)
    daemon.kill()
    assert (result.exit_code, survived) == (0, True)


def test_nothing_starts_without_lease_or_time(sh, lease, tmp_path):
    assert sh("touch ran", lease=LocalLease(clock() - 1)) == Result(None, "", "lease")
    assert sh("touch ran", timeout=0) == Result(None, "", "timeout")
    lease.stop()
    assert sh("touch ran") == Result(None, "", "stopped")
    assert not (tmp_path / "ran").exists()


def test_lease_that_runs_out_ends_the_command(start, lease, tmp_path):
    future = start(sleeper("child"))
    child = process_in(tmp_path / "child")
    lease.extend(clock())
    assert future.result() == Result(None, "", "lease")
    assert lease.expired
    assert ends(child)


def test_extended_lease_outlasts_its_earlier_time(start, sh, lease, tmp_path):
    future = start("echo $$ > shell; until [ -e go ]; do sleep 0.01; done")
    process_in(tmp_path / "shell")
    earlier = clock() + 0.5
    lease.extend(earlier)
    lease.extend(clock() + 600)
    assert sh("sleep 60", lease=LocalLease(earlier + 0.1)).ending == "lease"
    (tmp_path / "go").touch()
    assert future.result() == Result(0, "", "exited")


def test_late_extension_allows_new_commands_but_does_not_save_the_running_one(start, sh, lease, tmp_path):
    future = start(sleeper("child"))
    process_in(tmp_path / "child")
    lease.extend(clock())
    lease.extend(clock() + 600)
    assert future.result().ending == "lease"
    assert sh("true").exit_code == 0
