import os
import shlex
import shutil
import sys

import pytest

from tareas_workers.sandbox.sandbox import Sandbox
from tareas_workers.terminal import Result
from tareas_workers.terminal.limits import sandbox_thread_limit
from tests.terminal.processes import ESCAPE, ends, process_in, sleeper

MB = 1024**2
TOO_BIG = "used more than its max_memory of 50MB"

needs_sandbox = pytest.mark.skipif(
    not shutil.which("bwrap"), reason="needs bubblewrap: apt install bubblewrap"
)


@pytest.fixture(params=[None, pytest.param(Sandbox(()), marks=needs_sandbox)], ids=["plain", "sandboxed"])
def anywhere(request, sh):
    return lambda command, **options: sh(command, sandbox=request.param, timeout=20, **options)


def python(code):
    return shlex.join([os.path.realpath(sys.executable), "-S", "-c", f"import mmap, os, time\n{code}"])


def holding(megabytes):
    return python(f"held = b'x' * {megabytes * MB}; time.sleep(60)")


def test_memory_of_all_processes_counts_together_and_output_is_kept(anywhere):
    result = anywhere(f"echo begun; trap '' TERM; {holding(30)} & {holding(30)}", max_memory=50 * MB)
    assert (result.exit_code, result.ending, result.limit) == (137, "exited", TOO_BIG)
    assert result.output.startswith("begun\n")


def test_memory_of_a_daemon_counts(anywhere):
    assert anywhere(f"(setsid {holding(60)} &); sleep 60", max_memory=50 * MB).limit == TOO_BIG


def test_shared_memory_counts(anywhere):
    code = f"held = mmap.mmap(-1, {60 * MB})\nfor _ in range(60): held.write(bytes({MB}))\ntime.sleep(60)"
    assert anywhere(python(code), max_memory=50 * MB).limit == TOO_BIG


def test_reserved_space_and_pages_shared_by_forks_are_not_held_against_it(anywhere):
    code = (
        f"reserved = mmap.mmap(-1, {1024 * MB}, mmap.MAP_PRIVATE); held = b'x' * {30 * MB}\n"
        "os.fork(); os.fork(); time.sleep(0.5)"
    )
    result = anywhere(python(code), max_memory=50 * MB, max_processes=5)
    assert (result.exit_code, result.limit) == (0, None)


@needs_sandbox
def test_files_in_the_sandboxes_memory_count_but_not_those_in_the_working_folder(sh):
    def fill(*files):
        return "".join(f"head -c {30 * MB} /dev/zero > {file}; " for file in files)

    options = {"sandbox": Sandbox(()), "max_memory": 50 * MB, "timeout": 20}
    assert sh(fill("/tmp/a", "/dev/shm/b") + "sleep 60", **options).limit == TOO_BIG
    assert sh(fill("a", "b") + "sleep 0.3; rm a b", **options) == Result(0, "", "exited")


@pytest.mark.parametrize("each", ["sleep 60 &", "(setsid sleep 60 &);"])
def test_too_many_processes_end_the_command(anywhere, each):
    result = anywhere(f"for _ in $(seq 20); do {each} done; sleep 60", max_processes=10)
    assert (result.exit_code, result.ending, result.limit) == (
        137,
        "exited",
        "started more than 10 processes",
    )


def test_processes_that_have_ended_do_not_count(anywhere):
    command = "for _ in $(seq 30); do /bin/true; done; sleep 0.3 & sleep 0.3 & wait"
    assert anywhere(command, max_processes=3) == Result(0, "", "exited")


def test_a_daemon_dies_with_the_command_and_a_neighbour_lives(start, tmp_path):
    neighbour = start(sleeper("neighbour"), max_memory=50 * MB, max_processes=3)
    process_in(tmp_path / "neighbour")
    greedy = start(
        f"mkfifo go; ({ESCAPE} {sleeper('daemon')} &); read < go; {holding(60)}", max_memory=50 * MB
    )
    daemon = process_in(tmp_path / "daemon")
    (tmp_path / "go").write_text("\n")
    assert greedy.result().limit == TOO_BIG
    assert ends(daemon)
    assert not neighbour.done()


@needs_sandbox
@pytest.mark.skipif(sandbox_thread_limit(512) is None, reason="needs Linux 5.14")
def test_only_a_sandbox_gets_the_kernels_bound_on_threads(sh):
    assert int(sh("ulimit -Hu", sandbox=Sandbox(()), max_processes=512).output) <= 4096
    assert sh("ulimit -Hu", max_processes=512) == sh("ulimit -Hu")
