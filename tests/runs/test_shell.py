"""What a run makes of its commands: their time, their pipelines, their output and their surroundings."""

import pytest

from tareas.service.known_secrets import mask_for
from tareas_workers.runs.attempt import Place
from tareas_workers.runs.commands import Commands
from tareas_workers.runs.early_exits import Ended

FIRST = Place(1, 1)


def script(site, prompt, **options):
    return site.create(prompt, model="script", trusted=True, **options)


def commands_of(bench, **options):
    attempt = bench.claim(bench.scheduler.run(script(bench, "$ true", **options).id))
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
