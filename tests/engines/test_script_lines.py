"""A line that only sets up its own shell guards nothing."""

import pytest

from tareas.errors import InputError
from tareas.task.definition import define
from tests.support.web import serving


def written(prompt, **options):
    return define({"name": "Tidy", "schedule": "daily", "model": "script", "prompt": prompt} | options)


@pytest.mark.parametrize(
    "line",
    [
        *("cd cache", "cd", "cd cache\r", "  cd 'my cache' # first", "pushd cache >/dev/null", "cd cache;"),
        *("mkdir x && cd x", "cd x || exit 1", "cd x || { echo No >&2; exit 1; }", "cd x || mkdir x"),
        *("cd x && pwd", "cd x; echo Moved", "if [ -d x ]; then cd x; fi", "[ -d x ] && cd x 2>/dev/null"),
        *("cd a && make && cd b", "cd ..", "export A=1 B=2", "X=1", "X=$(date +%F)", "A=1 B=2", "unset X"),
        *("source venv/bin/activate", ". ./env", "set -e", "set -euo pipefail", "umask 077", "ulimit -n 64"),
        *("shopt -s nullglob", "f() { ls; }", "exec >log 2>&1", 'eval "$(ssh-agent)"', "trap 'rm x' EXIT"),
    ],
)
def test_it_is_refused_with_the_way_out(line):
    with pytest.raises(InputError, match=r"prompt: each .* new shell.* Join them on one line"):
        written(f"$ {line}\nThen:\n$ rm -f *.txt")


@pytest.mark.parametrize(
    "line",
    [
        *("cd cache && rm -f *.txt", "cd x || exit 1; make", "(cd x; make)", "X=1 make", "X=1; echo $X"),
        *("cd x && echo done > status", "cd x && ls | wc -l", "cd a && make && cd ..", "pushd a; make; popd"),
        *("set -x; make; set +x", "umask", "ulimit -n", "export -p", "echo cd x", "cdrecord x", "exec make"),
        *("n=$(ls | wc -l); [ $n -gt 0 ]", "for i in 1 2; do make; n=$i; done", ". ./env && make", "./env"),
    ],
)
def test_a_line_that_uses_what_it_sets_is_taken(line):
    assert written(f"$ {line}\n$ ls").prompt == f"$ {line}\n$ ls"


def test_it_matters_only_to_a_script_with_a_command_after_it():
    assert written("$ . ./job.sh").model == "script"
    assert written("$ cd x\n$ ls", model="openai:any").model == "openai:any"
    with pytest.raises(InputError, match="new shell"):
        written("$ cd x", verify="test -f y")


def test_a_stored_one_opens_runs_nothing_and_can_be_mended(bench, tmp_path):
    folder = tmp_path / "folder"
    (folder / "cache").mkdir(parents=True)
    (kept := folder / "notes.txt").touch()
    task = bench.create("$ true", model="script", trusted=True, workdir=str(folder))
    bench.sql("UPDATE scheduled_tasks SET prompt = '$ cd cache\n$ rm -f *.txt'")
    run = bench.work(bench.scheduler.get(task.id))
    assert (run.status, bench.transcript(run).steps) == ("failed", [])
    assert "$ cd cache && COMMAND" in run.reason
    assert "new shell" in bench.scheduler.get(task.id).troubles[0].model_dump_json()
    assert "$ cd cache" in bench.scheduler.export_tasks().toml
    with serving(bench) as served, served.client(served.token) as client:
        assert "$ cd cache" in client.get(f"/api/tasks/{task.id}").json()["prompt"]
    assert bench.work(bench.scheduler.edit(task, prompt="$ cd cache && rm -f *.txt")).status == "succeeded"
    assert kept.exists()
