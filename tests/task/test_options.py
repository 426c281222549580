"""An option is declared in one place, and what releases have stored keeps its meaning."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tareas
from tareas.task.definition import OPTIONS, define, grant_scope

PLAIN = {"name": "Report", "schedule": "daily", "prompt": "Write the report, señor"}
FIRST_RELEASE = {
    "model": "openai:gpt-4o",
    "workdir": "/srv/a",
    "env": ["B", "A"],
    "queue": "gpu",
    "overlap": "queue",
    "catch_up": "1h",
    "jitter": "5m",
    "timeout": "2h",
    "max_steps": 5,
    "max_tokens": 1000,
    "max_daily_tokens": 9000,
    "max_daily_cost": 1.5,
    "approval_timeout": "2d",
    "sandbox": True,
    "tools": ["files"],
    "precheck": "true",
    "verify": "test -s r",
    "notify": [],
    "notify_on": "failure",
    "pause_after_failures": 3,
    "expect_success_every": "2d",
}
# Options, with the digest and the grant scope that the first release computed for them.
RELEASED = [
    ({}, "a823e8f6c5cddf5dfe81c808613e017f", "17694970ee38669252fc7478c4656531"),
    (
        {"sandbox": True, "tools": ["scheduler"]},
        "756722f4692de39592a22661947f86db",
        "66cf3b208d26393fa66e3ccfca99b486",
    ),
    (
        FIRST_RELEASE | {"oneshot": True, "trusted": True, "timezone": "Europe/Madrid"},
        "5fff2760915b9d04c34eff5744ef3618",
        "fa3981fc2a498fc0545bf9764f3c004c",
    ),
]


def scope(**options):
    return grant_scope(PLAIN["prompt"], define(PLAIN | options))


@pytest.mark.parametrize(("options", "digest", "grants"), RELEASED)
def test_released_definitions_keep_their_digest_and_their_grants(options, digest, grants):
    assert (define(PLAIN | options).digest(), scope(**options)) == (digest, grants)


def test_a_change_ends_grants_exactly_where_the_option_says_so():
    for name, value in (FIRST_RELEASE | {"fallback_models": []}).items():
        assert (scope(**{name: value}) != scope()) == OPTIONS[name].ends_grants, name
    assert scope(fallback_models="a:1,b:2") != scope(fallback_models="b:2,a:1")


NEW_OPTIONS = """
    colour: fields.Label = option("red", "Colour of the report.", "Messages", ends_grants=True)
    max_pages: fields.Count = option(3, "Most pages in the report.", "Limits", agents="capped")
"""
USING_THEM = """
import os, pytest, tareas
from tareas.cli.app import main
from tareas.task.definition import define, grant_scope
from tareas.web.pages import task_form

scheduler = tareas.Scheduler.from_config()
plain = define({plain})
assert (plain.digest(), grant_scope(plain.prompt, plain)) == {released}

assert main(["create", "--name", "a", "--schedule", "daily", "--prompt", "p", "--colour", "blue"]) == 0
assert main(["show", "a"]) == main(["edit", "--help"]) == 0
task = scheduler.get("a")
assert grant_scope("p", task) != grant_scope("p", scheduler.edit(task, colour=None))
assert task_form.filled(task)["colour"] == "blue"
assert "colour" in [field.name for field in task_form.GROUPS["Messages"]]

offered = tareas.TOOL_SCHEMA["parameters"]["properties"]
assert "max_pages" in offered and "colour" not in offered
assert scheduler.call(dict(action="edit", id="a", max_pages=5))["ok"]
assert "raise max_pages above 5" in scheduler.call(dict(action="edit", id="a", max_pages=6))["error"]
os.environ.update(TAREAS_RUN_ID="run", TAREAS_TASK_ID=task.id)
with pytest.raises(tareas.InputError, match="An agent may not set colour"):
    tareas.Scheduler.from_config().edit(task, colour="green")
"""


def test_a_new_option_needs_only_its_line_and_is_closed_to_agents(sqlite_site, tmp_path):
    copy = shutil.copytree(Path(tareas.__file__).parent, tmp_path / "copy" / "tareas")
    options = copy / "task" / "option_list.py"
    options.write_text(options.read_text() + NEW_OPTIONS)
    sqlite_site.configure("[scheduler.agents]\nmax_pages = 5")
    program = USING_THEM.format(plain=PLAIN, released=RELEASED[0][1:])
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=copy.parent, env=sqlite_site.env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert ["Colour", "blue"] in [line.split() for line in done.stdout.splitlines()]
    assert "--colour COLOUR" in done.stdout.partition("Messages:")[2]
