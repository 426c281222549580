import os
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from tareas_workers.sandbox.sandbox import Sandbox
from tareas_workers.terminal import environment

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("bash"), reason="needs Linux and bash"
)

PYTHON = shlex.join([os.path.realpath(sys.executable), "-S", "-c", "while True: print(1)"])
# Fails only once `head -1` has gone, and writes nothing after that.
LATE_FAILURE = "{ echo 1; until read -t 0 <&1; do sleep 0.01; done; exit 3; }"


@pytest.fixture(params=["plain", "sandboxed"])
def anywhere(request, sh):
    if request.param == "sandboxed" and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap: apt install bubblewrap")
    return lambda command: sh(command, sandbox=Sandbox(()) if request.param == "sandboxed" else None)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("seq 1 200000 | sort -rn | head -3", "200000\n199999\n199998\n"),
        ("yes | head -1; yes n | cat | head -1", "y\nn\n"),
        ("yes | head -1 && echo next || echo failed", "y\nnext\n"),
        ("true && yes 2>&1 | head -1 >f && cat f", "y\n"),
        ("if seq 200000 | grep -q 5; then echo found; fi", "found\n"),
        ("! seq 200000 | grep -q 5 || echo found", "found\n"),
        ("set -eu; a=$(yes | head -1); b=`yes | head -1`; (yes | head -1); echo $a$b", "y\nyy\n"),
        ("while :; do echo ñ; done | head -1", "ñ\n"),
        ("top() { yes | head -1; }; top | cat && top", "y\ny\n"),
        ("TIMEFORMAT=; time yes |& head -1", "y\n"),
        ("sh <<'END' | head -1\nexec yes\nEND", "y\n"),
        ("yes \\\n  | # the first\n  head -1", "y\n"),
    ],
)
def test_a_reader_that_stops_early_is_no_failure(anywhere, command, output):
    result = anywhere(command)
    assert (result.exit_code, result.output, result.left_running) == (0, output, False)


@pytest.mark.parametrize(
    "writer",
    [
        PYTHON,
        f"{PYTHON} | cat",
        "trap '' PIPE; yes",
        "echo 1 | xargs yes",
        f"{PYTHON} 2>&1",
        "seq 200000 > f; curl -s file://$PWD/f",
    ],
)
def test_a_writer_that_exits_on_a_broken_pipe_is_no_failure(anywhere, writer):
    result = anywhere(f"{writer} | head -1 && echo next")
    assert (result.exit_code, result.output.endswith("next\n")) == (0, True)


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("false | cat && echo next", 1),
        ("no-such-program | head -1", 127),
        ("(exit 3) | yes | head -1", 3),
        ("yes | head -1 | (exit 4)", 4),
        ("yes | (head -1; exit 5) | cat", 5),
        ("seq 5 | grep -q 6", 1),
        (f"{LATE_FAILURE} | head -1", 3),
        (f"{PYTHON} | head -1; {LATE_FAILURE} | head -1", 3),
        (f"echo Broken pipe; {LATE_FAILURE} | head -1", 3),
        ("(echo Broken pipe >&2; exit 3) | cat", 3),
        ("set -e; { false; echo on; } | cat; true", 1),
        ("a=$(false | head -1)", 1),
        ("sh -c 'kill -9 $$' | cat", 137),
        ("yes | head -1; exit 141", 141),
        ("(exit 141) | cat", 141),
    ],
)
def test_a_real_failure_still_counts(anywhere, command, status):
    assert anywhere(command).exit_code == status


def test_commands_get_sigpipe_although_the_worker_ignores_it(anywhere):
    assert signal.getsignal(signal.SIGPIPE) == signal.SIG_IGN
    assert anywhere("yes | head -1").output == "y\n"


@pytest.mark.parametrize(
    "command",
    [
        """echo 'a | b' "c | d" e\\|f $((1|2)) # g | h""",
        "case b in a|b) echo yes | cat;; esac; [[ b =~ a|b ]] && ((1|2))",
        "cat <<END | cat\na | b $((1|2)) $(echo c | cat)\nEND",
        "a=$(cat <<END | cat\nb\nEND\n); echo $a",
        "(exit 7); echo $? | cat; false | true; echo ${PIPESTATUS[@]} | cat; : last; echo $_ | cat",
        "sleep 9 & jobs -p | wc -l; kill $!",
        "a=1 && echo $a 2>&1 | cat; echo $a",
        "echo a | cat | cat\necho b | tr b c > f\ncat f",
        "echo `echo a | cat` `echo b | cat`",
        "TIMEFORMAT=; time for a in 1 2; do echo $a; done | cat",
        "{ echo a >&2; } >/dev/null |& tr a b",
        "f() { echo a | tr a b; }; export -f f; bash -c f 97>&-",
        "set -E; trap 'echo caught' ERR; false | cat",
        "shopt -s lastpipe; echo a | read b; echo $b",
        "set -- a b; IFS=1; echo $2 | cat; (exit 12) | cat",
        "cat <(echo a | cat) | cat",
    ],
)
def test_all_else_is_as_in_bash(sh, tmp_path, command):
    bash = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=tmp_path,
        env=environment([], os.environ),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    result = sh(command)
    assert (result.exit_code, result.output) == (bash.returncode, bash.stdout)
