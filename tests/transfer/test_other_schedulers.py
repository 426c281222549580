"""Jobs of OpenClaw and Hermes behave here as they did there, or are left out with the cause."""

import json
import sys

import pytest

from tareas.operations.transfer.importing import import_tasks
from tests.support.model_server import terminal, text

pytestmark = pytest.mark.parametrize("database", ["sqlite"])

DAILY = {"schedule": {"kind": "cron", "expr": "0 9 * * *"}}
TURN = {"kind": "agentTurn", "message": "Look", "toolsAllow": ["*"]}


def imported(bench, format, *jobs):
    named = [{"id": str(number), "name": f"j{number}"} | DAILY | job for number, job in enumerate(jobs)]
    return import_tasks(bench.ctx, format, json.dumps({"jobs": named}), trusted=True)


@pytest.mark.parametrize(
    ("script", "status", "sent"),
    [
        ("echo checking >&2", "succeeded", None),
        ("echo '[SILENT] all well'", "succeeded", None),
        ("echo looked; echo '{\"wakeAgent\": false}'", "succeeded", None),
        ("echo 'Disk full, not [SILENT]'; echo checking >&2", "succeeded", "Disk full, not [SILENT]"),
        ("echo '[SILENT]'; echo broken >&2; exit 3", "failed", "broken\n[SILENT]"),
    ],
)
def test_a_hermes_script_sends_only_what_it_sent_there(bench, tmp_path, script, status, sent):
    (file := tmp_path / "watch.sh").write_text(script)
    run = bench.work(imported(bench, "hermes", {"no_agent": True, "script": str(file)}).added[0])
    assert (run.status, run.output, len(bench.notices())) == (status, sent, int(bool(sent)))


@pytest.mark.parametrize(
    ("command", "status", "sent"),
    [("echo NO_REPLY", "succeeded", None), ("echo 7", "succeeded", "7"), ("echo 7; exit 3", "failed", "7")],
)
def test_so_does_an_openclaw_command(bench, command, status, sent):
    payload = {"kind": "command", "argv": ["sh", "-c", command]}
    run = bench.work(imported(bench, "openclaw", {"payload": payload}).added[0])
    assert (run.status, run.output, len(bench.notices())) == (status, sent, int(bool(sent)))


@pytest.mark.parametrize(
    ("answer", "sent"),
    [
        ("[SILENT] No changes", 0),
        ("NO_REPLY", 0),
        ("NO_REPLY from the shop", 1),
        ("Two looked at.\n\n**[silent]**", 0),
        ("Not [SILENT]: news", 1),
    ],
)
def test_an_agent_that_answers_with_its_prompts_marker_sends_nothing(bench, model, answer, sent):
    task = imported(bench, "hermes", {"prompt": "If nothing is new, say [SILENT] or NO_REPLY."}).added[0]
    model.replies(terminal("true"), text(answer))
    assert (bench.work(task).status, len(bench.notices())) == ("succeeded", sent)


def test_a_job_that_would_not_be_the_same_is_left_out_and_the_others_bring_no_false_warning(bench):
    bookkeeping = {"scheduledToolPolicy": {"mode": "trusted"}, "effectiveAgentId": "main"}
    report = imported(
        bench,
        "openclaw",
        {"payload": TURN, "delivery": {"mode": "announce", "channel": "last"}, **bookkeeping},
        {"payload": TURN, "declarationKey": "memory-core:promotion"},
        {"payload": TURN, "trigger": {"script": "json({fire: false})"}},
        {"payload": TURN, "schedule": {"kind": "cron", "expr": "0 9 15 * +1"}},
        {"payload": TURN | {"model": "lmstudio/qwen"}},
    )
    assert ([task.name for task in report.added], report.warnings) == (["j0"], [])
    causes = ["own upkeep", "its trigger", "has no equivalent", "server of its own"]
    assert [cause in said for cause, said in zip(causes, report.left_out, strict=True)] == [True] * 4


def test_hermes_keeps_its_models_and_its_python(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (python := tmp_path / ".hermes/hermes-agent/venv/bin/python").parent.mkdir(parents=True)
    python.symlink_to(sys.executable)
    report = imported(
        bench,
        "hermes",
        {"prompt": "Go", "model": "claude-sonnet-4.6", "provider": "anthropic"},
        {"prompt": "Go", "model": "anthropic/claude-sonnet-4.6", "provider": "openrouter"},
        {"prompt": "Go", "model": "gemini-3", "provider": "gemini"},
        {"no_agent": True, "script": "price.py"},
        {
            "prompt": "Go",
            "model": "gpt-oss",
            "provider": "openai",
            "base_url": "http://127.0.0.1:8000/v1",
        },
    )
    models = [
        "anthropic:claude-sonnet-4-6",
        "openrouter:anthropic/claude-sonnet-4.6",
        "google:gemini-3",
    ]
    assert [task.model for task in report.added] == [*models, "script"]
    assert str(python) in report.added[-1].prompt
    assert "server of its own" in report.left_out[0]
