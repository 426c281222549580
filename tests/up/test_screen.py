"""What `tareas up` prints, without its processes."""

import logging
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tareas.cli.review import show_request
from tareas.config import load_settings
from tareas.operations import approvals
from tareas.service.broker import FILESYSTEM, Broker
from tareas.service.logs import set_up_logging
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
    ("line", "shown"),
    [
        ("09:00:00 worker run 0123abcd Disk: succeeded", False),
        ("09:00:00 worker run 0123abcd Disk: failed. The command exited with 1.", False),
        ("worker: Warm shutdown (MainProcess)", False),
        ("09:00:00 worker run 0123abcd Disk: The model is busy. Trying again in 5 s.", True),
        ("09:00:00 worker error: run 0123abcd Disk: failed", True),
    ],
)
def test_what_is_said_better_elsewhere_is_not_relayed(capsys, line, shown):
    Screen("UTC", as_json=False).relay("worker", line)
    assert capsys.readouterr().out == (f"{line}\n" if shown else "")


def test_the_folder_broker_connects_without_a_warning(tmp_path, caplog):
    with Broker(f"{FILESYSTEM}{tmp_path}").celery_app("test").connection() as connection:
        assert connection.info()["transport"] == "filesystem"
    assert caplog.messages == []


@pytest.mark.parametrize(("model", "said"), [("script", False), ("ollama:qwen3", True)])
def test_only_an_agent_is_said_to_give_no_reason(sqlite_site, capsys, model, said):
    approval = ask(sqlite_site, sqlite_site.create(model=model), "ls")
    show_request(approvals.briefing(sqlite_site.ctx, approval.id))
    assert ("The agent gave no reason" in capsys.readouterr().out) is said
