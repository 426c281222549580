"""A line that only sets up its own shell guards nothing."""

from datetime import timedelta

import pytest

from tareas.config import load_settings
from tareas.config.tasks import refused_in
from tareas.errors import ConflictError, InputError
from tareas.operations.transfer.importing import import_tasks
from tareas.task.definition import define
from tests.support.servers import wait_for
from tests.support.web import serving


def written(prompt, **options):
    task = define({"name": "Tidy", "schedule": "daily", "model": "script", "prompt": prompt} | options)
    if faults := refused_in(task, load_settings()):
        raise InputError(faults[0])
    return task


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
    queued = bench.scheduler.run(task)
    for table in ("scheduled_tasks", "runs"):
        bench.sql(f"UPDATE {table} SET prompt = '$ cd cache\n$ rm -f *.txt'")
    run = bench.resume(queued)
    assert (run.status, bench.transcript(run).steps) == ("failed", [])
    assert "$ cd cache && COMMAND" in run.reason
    assert "new shell" in bench.scheduler.get(task.id).troubles[0].model_dump_json()
    assert bench.fire(task.next_run_at + timedelta(seconds=1)) == []
    with pytest.raises(ConflictError, match="new shell"):
        bench.scheduler.run(task)
    assert "$ cd cache" in bench.scheduler.export_tasks().toml
    with serving(bench) as served, served.client(served.token) as client:
        assert "$ cd cache" in client.get(f"/api/tasks/{task.id}").json()["prompt"]
    assert bench.work(bench.scheduler.edit(task, prompt="$ cd cache && rm -f *.txt")).status == "succeeded"
    assert kept.exists()


@pytest.mark.parametrize("rest", ['prompt = "$ cd x\\n$ ls"', 'prompt = "$ cd x"\nverify = "ls"'])
def test_a_released_export_loads_and_only_that_task_waits(site, rest):
    table = '[[scheduler.tasks]]\nschedule = "daily"\nmodel = "script"\n'
    export = f'{table}name = "Tidy"\n{rest}\n{table}name = "Fine"\nprompt = "$ ls\\n$ ls"'
    report = import_tasks(site.ctx, "tareas", export, trusted=True)
    assert (len(report.added), "new shell" in " ".join(report.warnings)) == (2, True)
    [waiting] = site.scheduler.list(state="attention")
    assert (waiting.name, [each.kind for each in waiting.troubles]) == ("Tidy", ["refused"])


def test_it_is_refused_where_script_is_only_the_default_model(sqlite_site):
    sqlite_site.configure('[agent]\nmodel = "script"')
    with pytest.raises(InputError, match="new shell"):
        sqlite_site.scheduler.create(name="Tidy", schedule="daily", prompt="$ cd x\n$ ls")


def test_a_server_holds_its_run_unless_it_is_started_as_the_timeout_says(bench, tmp_path):
    options = {"model": "script", "trusted": True, "workdir": str(tmp_path)}
    server = "timeout 60 sh -c 'until [ -f stop ]; do sleep 0.05; done; echo Up; touch lived' >log 2>&1"
    held = bench.work(bench.create(f"$ nohup {server} &", timeout="2s", **options))
    assert (held.status, "setsid -f COMMAND >LOG 2>&1" in held.reason) == ("failed", True)
    assert bench.work(bench.create(f"$ setsid -f {server}", **options)).status == "succeeded"
    (tmp_path / "stop").touch()
    wait_for((tmp_path / "lived").exists)
