"""What `tareas up` prints, without its processes."""

import logging
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tareas.cli.commands.review import show_request
from tareas.config import load_settings
from tareas.operations.approvals import request_details
from tareas.service.logs import Event, LogLine, set_up_logging
from tareas.supervisor.screen import Screen
from tests.cli.driving import ask


def test_lines_are_timed_in_the_configured_zone(capsys, monkeypatch):
    monkeypatch.setenv("TAREAS_TIMEZONE", "Asia/Tokyo")
    monkeypatch.setattr(logging.root, "handlers", [])
    set_up_logging(load_settings(), "beat")
    before = datetime.now(UTC)
    logging.getLogger("tareas").info("Hello")
    Screen("Asia/Tokyo", as_json=False).say("Hello")
    hours = {f"{at.astimezone(ZoneInfo('Asia/Tokyo')):%H}" for at in (before, datetime.now(UTC))}
    assert {line[:2] for line in capsys.readouterr()} <= hours


@pytest.mark.parametrize(
    ("message", "extra", "shown"),
    [
        ("Disk: succeeded", {"event": Event.RUN_ENDED}, False),
        ("A task named Disk: failed. Really: waiting for approval", {}, True),
        ("Worker is ready", {"event": Event.READY}, True),
    ],
)
def test_only_a_run_s_end_is_left_to_the_activity_printer(capsys, monkeypatch, message, extra, shown):
    monkeypatch.setenv("TAREAS_LOG_FORMAT", "json")
    monkeypatch.setattr(logging.root, "handlers", [])
    set_up_logging(load_settings(), "worker")
    logging.getLogger("tareas").info(message, extra={"run_id": "0123abcd-ef", **extra})
    logged = capsys.readouterr().err
    Screen("UTC", as_json=False).relay(LogLine.parse(logged))
    assert capsys.readouterr().out[9:] == (f"worker run 0123abcd {message}\n" if shown else "")
    Screen("UTC", as_json=True).relay(LogLine.parse(logged))
    assert capsys.readouterr().out == logged


@pytest.mark.parametrize("line", ["", "Worker is ready", "3", "[]", '{"event": "ready"}'])
def test_other_output_is_no_log_record(line):
    assert LogLine.parse(line) is None


@pytest.mark.parametrize(("model", "said"), [("script", False), ("ollama:qwen3", True)])
def test_only_an_agent_is_said_to_give_no_reason(sqlite_site, capsys, model, said):
    approval = ask(sqlite_site, sqlite_site.create(model=model), "ls")
    show_request(request_details.find(sqlite_site.ctx, approval.id))
    assert ("The agent gave no reason" in capsys.readouterr().out) is said
