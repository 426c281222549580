"""What a run makes of its commands: their time, their pipelines, their output and their surroundings."""

import re
import shutil

import pytest

from tareas.service.known_secrets import mask_for
from tareas.store.runs import steps
from tareas_workers.effects.commands import Commands
from tareas_workers.runs.attempt import StepKey
from tareas_workers.runs.early_exits import Ended
from tareas_workers.terminal import variables

FIRST = StepKey(1, 1)
needs_sandbox = pytest.mark.skipif(
    not shutil.which("bwrap"), reason="needs bubblewrap: apt install bubblewrap"
)
anywhere = pytest.mark.parametrize("sandbox", [False, pytest.param(True, marks=needs_sandbox)])


def script(site, prompt, **options):
    return site.create(prompt, model="script", trusted=True, **options)


def commands_of(bench, model="script", **options):
    attempt = bench.claim(
        bench.scheduler.run(bench.create("$ true", model=model, trusted=True, **options).id)
    )
    return Commands(attempt, mask_for(bench.ctx.settings))


def for_agent(commands, command, timeout_secs=None):
    return commands.run_for_agent(commands.proposal(FIRST, "command", command, None), (), timeout_secs)


def test_a_commands_own_timeout_ends_it_and_not_the_run(bench):
    commands = commands_of(bench)
    step = for_agent(commands, "echo begun; sleep 60", 0.5)
    assert (step.status, step.output) == ("timeout", "begun\n")
    assert commands.run(StepKey(2, 1), "command", "echo next").output == "next\n"


def test_a_commands_own_timeout_cannot_outlast_the_runs(bench):
    with pytest.raises(Ended) as ended:
        for_agent(commands_of(bench, timeout="1s"), "sleep 60", 600)
    assert "reached its timeout of 1s" in ended.value.ending.reason


def test_without_pipefail_only_the_last_stage_counts(bench):
    assert for_agent(commands_of(bench), "false | cat").exit_code == 0


@pytest.mark.parametrize("kind", ["command", "precheck"])
def test_the_offsets_of_a_cut_lead_to_what_is_missing(bench, monkeypatch, kind):
    monkeypatch.setenv("SHOP_TOKEN", "a-token-much-longer-than-its-mask")
    page = "echo ñ $SHOP_TOKEN; seq 4000; echo new entry $SHOP_TOKEN; seq 4000"
    step = commands_of(bench, "openai:any", env=["SHOP_TOKEN"]).run(FIRST, kind, page)
    with bench.ctx.db.read() as tx:
        whole = steps.whole_output(tx, bench.scheduler.runs()[0].id, *FIRST)
    head, start, end, tail = re.split(r"\n\[\.\.\. .* from offset (\d+) to (\d+) \.\.\.\]\n", step.output)
    missing = whole[int(start) : int(end)]
    numbers = "".join(f"{number}\n" for number in range(1, 4001))
    assert head + missing + tail == whole == f"ñ «masked»\n{numbers}new entry «masked»\n{numbers}"
    assert "new entry" in missing


def test_a_scripts_long_output_is_its_result_in_full(bench):
    run = bench.work(bench.create("$ seq 10000", model="script", trusted=True))
    assert "characters cut" in run.steps[0].output
    assert run.output.split() == [str(number) for number in range(1, 10001)]


def test_short_output_is_stored_once(bench):
    commands_of(bench, "script").run(FIRST, "command", "seq 10")
    assert [tuple(row) for row in bench.sql("SELECT whole_output FROM steps")] == [(None,)]


def test_a_reader_that_stops_early_fails_no_script_precheck_or_verify(bench):
    top = "seq 1 200000 | sort -rn | head -3"
    run = bench.work(script(bench, f"$ {top}", precheck=top, verify="yes | grep -q y"))
    assert (run.status, run.output) == ("succeeded", "200000\n199999\n199998")


@anywhere
@pytest.mark.parametrize(
    ("command", "left"),
    [
        ("sleep 60 &", True),
        ("(nohup sleep 60 >/dev/null 2>&1 &); exit 3", True),
        ("sleep 0.01 & wait", False),
        ("sleep 60 >/dev/null 2>&1 & kill -9 $!", False),
        ("exec > >(cat); echo done", False),
    ],
)
def test_a_step_records_whether_processes_were_ended_after_it(bench, sandbox, command, left):
    assert for_agent(commands_of(bench, sandbox=sandbox), command).left_running is left
    assert bench.transcript(bench.scheduler.runs()[0]).steps[0].left_running is left


@anywhere
def test_a_tasks_own_commands_finish_their_background_work(bench, sandbox):
    def later(name):
        return f"nohup timeout 60 sh -c 'sleep 0.3; echo {name} >> log' >/dev/null 2>&1 &"

    options = {"precheck": later("precheck"), "verify": later("verify"), "sandbox": sandbox}
    task = script(bench, f"$ {later('line')}\n$ cat log", **options)
    run = bench.work(task)
    assert (run.status, run.output, run.reason) == ("succeeded", "precheck\nline", None)
    assert (bench.ctx.settings.home / "work" / task.id / "log").read_text().endswith("verify\n")


@anywhere
def test_background_work_that_is_cut_short_fails_the_run(bench, sandbox):
    run = bench.work(script(bench, "$ sleep 60 &\n$ echo started", timeout="2s", sandbox=sandbox))
    assert (run.status, run.output) == ("failed", None)
    timeout, advice, remark = run.reason.splitlines()
    assert timeout.endswith("sleep 60 &") and "setsid -f" in advice
    assert remark == "1 command left processes in the background, which were ended."


@anywhere
def test_commands_get_the_tasks_zone_and_the_workers_runtime_folder(bench, monkeypatch, sandbox):
    monkeypatch.setenv("TZ", "America/Lima")
    monkeypatch.setenv("XDG_RUNTIME_DIR", "/run/user/1234")
    prompt = "$ date -d @1767268800 '+%F %R'; echo $XDG_RUNTIME_DIR"  # Noon in UTC, on 1 January
    run = bench.work(script(bench, prompt, timezone="Pacific/Auckland", sandbox=sandbox))
    # A sandbox has no /run.
    assert run.output == "2026-01-02 01:00\n" + ("/tmp" if sandbox else "/run/user/1234")


def test_a_host_without_zones_lends_commands_pythons(bench, monkeypatch, tmp_path):
    monkeypatch.setattr(variables, "_SYSTEM_ZONES", tmp_path / "none")
    run = bench.work(script(bench, '$ test -f "$TZDIR/$TZ" && date +%z', timezone="Asia/Kathmandu"))
    assert run.output == "+0545"
