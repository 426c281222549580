import os
import shutil
import subprocess
import sys
import tracemalloc

import psutil
import pytest

from tareas.text.masking import Mask
from tareas_workers.errors import TerminalError
from tareas_workers.terminal import Result, environment, shell
from tareas_workers.terminal.output import KEPT_AT_EACH_END, SHOWN_AT_EACH_END, Output


@pytest.fixture(params=["bash", "sh"])
def either_shell(request, monkeypatch):
    if request.param == "sh":
        monkeypatch.setenv("PATH", "/nowhere")


def test_result_has_the_status_and_both_streams_in_order(sh, either_shell):
    assert sh("echo a; echo b >&2; echo c >/dev/stderr; exit 3") == Result(3, "a\nb\nc\n", "exited")


def test_command_runs_in_the_working_folder_with_only_the_given_variables(sh, tmp_path, monkeypatch):
    monkeypatch.setenv("KEPT_BACK", "no")
    assert sh('pwd -P; echo "$A/$KEPT_BACK/$#"', env={"A": "1"}).output == f"{tmp_path.resolve()}\n1//0\n"


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash: apt install bash")
def test_failure_inside_a_pipeline_counts(sh):
    assert sh("false | cat").exit_code == 1


def test_death_by_signal_reads_as_in_a_shell(sh):
    assert sh("kill -9 $$") == Result(137, "", "exited")


def test_there_is_no_input_and_no_terminal(sh):
    assert sh("cat; (: </dev/tty) 2>/dev/null || echo none") == Result(0, "none\n", "exited")


def test_text_reaches_the_shell_exactly(sh, either_shell):
    text = "  it's \"$1\" `x` \\n \\\n\n\t!! %s \x01\x7f\r ñ ā 😀 '\"'\"' \\"
    assert sh(f"cat <<'END'\n{text}\nEND").output == f"{text}\n"


def test_command_may_be_longer_than_an_argument(sh, either_shell):
    assert sh(f"x={'a' * 140_000}; echo ${{#x}}").output == "140000\n"


def test_command_may_start_with_a_dash(sh, either_shell):
    result = sh("--version")
    assert result.exit_code == 127
    assert "--version" in result.output


def test_half_sent_command_never_runs(tmp_path):
    line = shell.as_line("touch ran\necho done")
    subprocess.run(shell.arguments(), input=line[:-1], cwd=tmp_path, capture_output=True)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("suffix", "cause"), [("\0", "NUL"), ("\ud800", "Unicode")])
def test_text_that_no_shell_can_take_is_refused(sh, tmp_path, suffix, cause):
    with pytest.raises(TerminalError, match=cause):
        sh(f"touch ran; echo {suffix}")
    assert not (tmp_path / "ran").exists()


def test_missing_folder_is_named(sh, tmp_path):
    with pytest.raises(TerminalError, match=r"working folder .*gone.*No such file"):
        sh("true", workdir=tmp_path / "gone")


def test_bad_bytes_and_nuls_are_replaced(sh):
    assert sh(r"printf '\000a\377b\000\303'").output == "\ufffda\ufffdb\ufffd\ufffd"


def test_character_split_between_reads_survives():
    output = Output(Mask([]))
    for byte in "ñ😀".encode():
        output.add(bytes([byte]))
    assert output.texts() == ("ñ😀", None)


def test_flood_keeps_its_head_and_tail_in_little_memory(sh):
    tracemalloc.start()
    try:
        result = sh("echo first; head -c 50000000 /dev/zero | tr '\\0' x; echo last")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    gap = "\n[... 49,000,011 characters not kept ...]\n"
    assert result.whole_output == f"first\n{'x' * 499_994}{gap}{'x' * 499_995}last\n"
    assert "to 991850; 49,000,011 more were not kept ...]" in result.output
    assert len(result.output) < 17_000
    assert peak < 5_000_000


@pytest.mark.parametrize(("length", "cut"), [(16_384, False), (16_385, True), (1_000_000, True)])
def test_whole_output_is_given_only_when_it_was_cut(length, cut):
    output = Output(Mask([]))
    output.add(("ñ" * length).encode())
    assert output.texts()[1] == ("ñ" * length if cut else None)


def test_masking_cannot_grow_the_whole_output_past_its_limit():
    output = Output(Mask(["abcd"]))
    output.add(b"abcd......" * 90_000)
    assert len(output.texts()[1].replace("\n[... 260,000 characters not kept ...]\n", "")) == 1_000_000


@pytest.mark.parametrize("end", [SHOWN_AT_EACH_END, KEPT_AT_EACH_END])
@pytest.mark.parametrize("middle", [0, 5, 50_000])
def test_cut_never_exposes_part_of_a_secret(middle, end):
    secret = "QRSTUVWXYZ"
    for shift in range(-1, len(secret) + 2):
        edge = "." * (end - shift)
        output = Output(Mask([secret]))
        output.add(f"{edge}{secret}{'.' * middle}{secret}{edge}".encode())
        assert not any(letter in text for text in output.texts() if text for letter in secret)


def test_output_is_masked(sh):
    assert sh("printf hun; printf ter2", mask=Mask(["hunter2"])).output == "«masked»"


def test_many_threads_get_their_own_results_and_leak_no_descriptor(sh, start):
    sh("true")
    before = psutil.Process().num_fds()
    futures = [start(f"echo {number}") for number in range(200)]
    assert [future.result().output for future in futures] == [f"{number}\n" for number in range(200)]
    assert psutil.Process().num_fds() <= before


def test_system_without_waitid_gives_the_same_result(sh, monkeypatch):
    monkeypatch.delattr(os, "waitid", raising=sys.platform == "linux")
    assert sh("echo a; exit 3") == Result(3, "a\n", "exited")


def test_environment_passes_the_basics_and_what_is_named():
    kept_back = {"OPENAI_API_KEY": "k", "TAREAS_TOKEN": "t", "DATABASE_URL": "u", "BASH_ENV": "f"}
    passed = {"PATH": "/bin", "LC_ALL": "C", "GH_TOKEN": "g"}
    env = environment(["GH_TOKEN", "UNSET"], kept_back | passed)
    assert env.items() >= passed.items()
    assert env.keys().isdisjoint([*kept_back, "UNSET"])
    assert env["PAGER"] == "cat"
