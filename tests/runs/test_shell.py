"""What a run makes of its commands: their time, their pipelines, their output and their surroundings."""

import re

import pytest

from tareas.service.known_secrets import mask_for
from tareas.store import steps
from tareas_workers.runs.attempt import Place
from tareas_workers.runs.commands import Commands
from tareas_workers.runs.early_exits import Ended

FIRST = Place(1, 1)


def script(site, prompt, **options):
    return site.create(prompt, model="script", trusted=True, **options)


def commands_of(bench, model="script", **options):
    attempt = bench.claim(
        bench.scheduler.run(bench.create("$ true", model=model, trusted=True, **options).id)
    )
    return Commands(attempt, mask_for(bench.ctx.settings))


def test_a_commands_own_timeout_ends_it_and_not_the_run(bench):
    commands = commands_of(bench)
    step = commands.run(FIRST, "command", "echo begun; sleep 60", timeout_secs=0.5)
    assert (step.status, step.output) == ("timeout", "begun\n")
    assert commands.run(FIRST, "command", "echo begun; sleep 60", timeout_secs=0.5) == step
    assert commands.run(Place(2, 1), "command", "echo next").output == "next\n"


def test_a_commands_own_timeout_cannot_outlast_the_runs(bench):
    with pytest.raises(Ended) as ended:
        commands_of(bench, timeout="1s").run(FIRST, "command", "sleep 60", timeout_secs=600)
    assert "reached its timeout of 1s" in ended.value.ending.reason


def test_without_pipefail_only_the_last_stage_counts(bench):
    assert commands_of(bench).run(FIRST, "command", "false | cat", pipefail=False).exit_code == 0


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


@pytest.mark.parametrize(("which", "command"), [("openai:any", "seq 10"), ("script", "seq 10000")])
def test_output_that_no_agent_would_read_again_is_stored_once(bench, which, command):
    commands_of(bench, which).run(FIRST, "command", command)
    assert [tuple(row) for row in bench.sql("SELECT whole_output FROM steps")] == [(None,)]
