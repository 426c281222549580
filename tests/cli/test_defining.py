import io
import re
from datetime import datetime, timedelta

import pytest

from tareas.task.definition import Definition
from tareas.task.option_list import PROMPT_LIMIT

NEW = ("create", "--name", "brief", "--schedule", "weekdays at 9am")


def test_create_says_when_in_words_and_local_times_and_warns(cli):
    result = cli(*NEW, "--prompt", "Hi", "--timezone", "Asia/Tokyo")
    assert "Monday through Friday" in result.out
    assert len(re.findall(r"\d{4}-\d\d-\d\d 09:00 JST", result.out)) == 3
    assert "No beat is running" in result.err
    assert "TAREAS_MODEL" in result.err


def test_json_is_the_task_alone_with_instants_in_utc(cli):
    task = cli.json(*NEW, "--prompt", "Hi", "--timezone", "Asia/Tokyo")
    assert (task["cron"], task["status"], task["trusted"]) == ("0 9 * * 1-5", "active", False)
    next_run = datetime.fromisoformat(task["next_run_at"])
    assert (next_run.utcoffset(), next_run.hour) == (timedelta(0), 0)
    assert cli.json("list") == [task]


def test_every_task_option_is_a_flag(cli):
    cli.site.configure('[channels]\nops = "json://127.0.0.1:1/"')
    options = {
        "timezone": "Europe/Madrid",
        "model": "script",
        "workdir": "/srv",
        "env": ["A", "B"],
        "queue": "gpu",
        "overlap": "queue",
        "fallback_models": ["ollama:b", "ollama:a"],
        "catch_up": "2h",
        "jitter": "30s",
        "timeout": "5m",
        "max_steps": 3,
        "max_tokens": 1000,
        "max_daily_tokens": 2000,
        "max_daily_cost": 0.5,
        "approval_timeout": "3h",
        "tools": ["scheduler"],
        "precheck": "true",
        "verify": "test -f x",
        "notify": ["ops"],
        "notify_on": "failure",
        "pause_after_failures": 4,
        "expect_success_every": "3d",
        "prompt": "Hi",
    }
    switches = dict.fromkeys(("oneshot", "trusted", "sandbox"), True)
    offered = cli("create", "--help").out.split()
    assert [name for name in Definition.model_fields if f"--{name.replace('_', '-')}" not in offered] == []
    flags = [f"--{name}" for name in switches]
    for name, value in options.items():
        flags += [
            f"--{name.replace('_', '-')}={each}" for each in (value if type(value) is list else [value])
        ]
    assert cli.json(*NEW, *flags).items() >= (options | switches).items()
    shown = cli.out("show", "brief")
    assert re.search(r"^Env +A, B$", shown, re.MULTILINE)
    assert "│ test -f x" in shown


def test_a_relative_workdir_counts_from_the_current_folder(cli):
    assert cli.json(*NEW, "--prompt", "Hi", "--workdir", "data")["workdir"] == str(cli.site.folder / "data")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_prompt_file_is_read_as_editors_save_it(cli, encoding):
    (cli.site.folder / "p.txt").write_bytes("Mañana\r\n$ ls\r\n".encode(encoding))
    assert cli.json(*NEW, "--prompt-file", "p.txt")["prompt"] == "Mañana\n$ ls"


def test_the_longest_prompt_comes_through_standard_input(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"x" * PROMPT_LIMIT)))
    assert len(cli.json(*NEW, "--prompt-file", "-")["prompt"]) == PROMPT_LIMIT


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "--prompt or --prompt-file"),
        (("--prompt", "a", "--prompt-file", "b"), "not both"),
        (("--prompt", "-"), "--prompt-file -"),
        (("--prompt", " "), "prompt: is empty"),
        (("--prompt", "caf\udce9"), "Argument 7 holds bytes"),
        (("--prompt-file", "absent"), "No such file"),
        (("--prompt-file", "latin"), "not UTF-8"),
        (("--prompt-file", "huge"), "256 KiB"),
        (("--prompt", "a", "--schedule", "every blue moon"), "blue"),
        (("--prompt", "a", "--timezone", "Europe/Madird"), "Europe/Madrid"),
        (("--prompt", "a", "--max-steps", "many"), "whole number"),
        (("--prompt", "a", "--notify", "nobody"), "no channel"),
        (("--prompt", "a", "--max-step", "1"), "--max-steps"),
    ],
)
def test_bad_input_gets_one_line_and_stores_nothing(cli, flags, cause):
    (cli.site.folder / "latin").write_bytes("mañana".encode("latin-1"))
    (cli.site.folder / "huge").write_bytes(b"x" * 3 * PROMPT_LIMIT)
    assert cause in cli.refusal(*NEW, *flags, "--json")
    assert cli.json("list") == []


def test_edit_changes_only_what_is_named(cli):
    cli.site.create(name="t", trusted=True, max_steps=3, timeout="5m", env=["A"])
    before = cli.json("edit", "t", "--prompt", "New")
    assert (before["prompt"], before["trusted"], before["max_steps"]) == ("New", True, 3)
    after = cli.json("edit", "t", "--no-trusted", "--reset", "max-steps", "--reset", "env", "--notify", "")
    assert after == before | {"trusted": False, "max_steps": 25, "env": [], "notify": []}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "Nothing to change"),
        (("--reset", "timout"), 'Did you mean "timeout"'),
        (("--reset", "prompt"), "no default"),
        (("--reset", "timeout", "--timeout", "1m"), "not both"),
    ],
)
def test_a_bad_edit_is_refused(cli, flags, cause):
    task = cli.site.create()
    assert cause in cli.refusal("edit", task.id, *flags)
    assert cli.site.scheduler.get(task.id) == task


def test_a_command_inside_a_run_can_only_ask_for_trust(cli, monkeypatch):
    monkeypatch.setenv("TAREAS_TASK_ID", cli.site.create().id)
    monkeypatch.setenv("TAREAS_RUN_ID", "0" * 36)
    result = cli(*NEW, "--prompt", "Hi", "--trusted")
    [request] = cli.site.scheduler.approvals()
    assert "each needs approval" in result.out
    assert f"tareas approve {request.id[:8]}" in result.err
    assert "Only a person" in cli.refusal("approve", request.id)
