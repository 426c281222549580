import os
import re
import sys
import tomllib
from pathlib import Path

import pytest

from tareas.config import key_file
from tareas.setup import model as model_step
from tareas.setup.findings import Findings
from tests.outside_agents import scenes
from tests.support.model_server import text
from tests.support.servers import free_port, need
from tests.support.site import BIN
from tests.support.slack_server import SlackServer
from tests.support.telegram_server import TelegramServer
from tests.up.test_installed import at_a_terminal


@pytest.fixture
def working_model(monkeypatch):
    """Spares the tests of channels the start of a worker."""
    monkeypatch.setattr(model_step, "try_out", lambda *_: Findings(model_fault=None, sandbox_fault=None))


def test_from_flags_it_keeps_only_that_providers_keys_and_says_how_to_get_the_sandbox(cli, home, model):
    os.environ.update(model.env, PATH=str(home))
    (home / "keys.env").write_text("# Mine\nOPENAI_API_KEY=the-key-that-was-here", encoding="utf-16")
    model.replies(text("Hello."))
    done = cli.json("init", "--model", "openai-chat:small", "--no-channel")
    assert len(model.requests) == 1
    assert "install bubblewrap" in done["sandbox_fault"]
    kept = {"OPENAI_API_KEY": "the-key-that-was-here", "OPENAI_BASE_URL": model.env["OPENAI_BASE_URL"]}
    assert key_file.read(home) == kept
    assert tomllib.loads((home / "config.toml").read_text()) == {"agent": {"model": "openai-chat:small"}}
    assert sorted(path.name for path in home.iterdir()) == ["config.toml", "keys.env"]


def test_a_model_that_does_not_answer_leaves_nothing_written(cli, home):
    os.environ["OLLAMA_BASE_URL"] = f"http://127.0.0.1:{free_port()}/v1"
    result = cli("init", "--model", "ollama:small", "--no-channel")
    assert result.status == 1 and "could not be reached" in result.err and "again" not in result.err
    assert not list(home.iterdir())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--no-channel", "Give --model"),
        ("--model script", "--channel KIND or --no-channel"),
        ("--model claude --no-channel", 'expected "provider:name"'),
        ("--model anthropic:any --no-channel", "Set ANTHROPIC_API_KEY"),
        ("--model script --channel pigeon", "one of ntfy, telegram, slack"),
        ("--model script --channel ntfy --no-channel", "cannot go with"),
    ],
)
def test_without_a_terminal_it_names_what_is_missing(cli, home, flags, cause):
    assert cause in cli.refusal("init", *flags.split())
    assert not list(home.iterdir())


def test_it_never_overwrites_even_a_faulty_file(cli, home):
    (home / "config.toml").write_text("[half")
    assert "is left as it is" in cli.refusal("init", "--model", "script", "--no-channel")
    assert (home / "config.toml").read_text() == "[half"


@pytest.mark.parametrize("command", ["init", "open", "service install", "service remove"])
def test_a_runs_command_is_refused(cli, command):
    os.environ["TAREAS_RUN_ID"] = "0" * 32
    assert "Only a person can" in cli.refusal(*command.split())


@pytest.mark.usefixtures("working_model")
def test_slack_is_tried_and_its_owner_may_approve(cli, home):
    with SlackServer() as slack:
        flags = [
            "--channel",
            "slack",
            "--channel-url",
            slack.api_url,
            "--chat",
            slack.chat,
            "--user-id",
            "U012AB",
        ]
        os.environ.update(SLACK_BOT_TOKEN="xoxb-1-wrong", SLACK_APP_TOKEN=slack.app_token)
        assert cli("init", "--model", "script", *flags).status == 1
        assert not list(home.iterdir())
        os.environ["SLACK_BOT_TOKEN"] = slack.token
        cli.out("init", "--model", "script", *flags)
        del os.environ["SLACK_BOT_TOKEN"], os.environ["SLACK_APP_TOKEN"]
        cli.out("notify-test")
        assert len(slack.messages) == 2
    assert [(each["role"], each["slack"]) for each in cli.json("people", "list")] == [("admin", "U012AB")]


def test_telegram_takes_whoever_scanned_the_code_and_no_stranger(cli, home):
    with TelegramServer(chat=1001) as telegram:
        flags = ["--model", "script", "--channel", "telegram", "--channel-url", telegram.url]
        command = [sys.executable, "-m", "tareas", "init", *flags]
        with at_a_terminal(command, dict(os.environ), home) as (process, keyboard, screen_with):
            screen_with("(not shown):")
            os.write(keyboard, f"{telegram.token}\n".encode())
            code = re.search(r"start=(\w+)", screen_with("?start="))[1]
            telegram.say("/start", 666, chat=666)
            telegram.say(f"/start {code}", 1001, entities=[{"type": "bot_command", "offset": 0, "length": 6}])
            screen_with("Next, run")
            assert process.wait(60) == 0
        assert len(telegram.messages) == 1
    assert [each["telegram"] for each in cli.json("people", "list")] == ["1001"]
    assert key_file.read(home) == {"TELEGRAM_BOT_TOKEN": telegram.token}


def test_an_installed_agent_is_offered_signed_in_to_and_tried(tmp_path, home):
    need("bwrap", "apt install bubblewrap")
    program = tmp_path / "bin/claude-agent-acp"
    program.parent.mkdir()
    # Signing in gives the scripted agent its one answer.
    sign_in = """
import json, pathlib, sys
if "login" in sys.argv:
    pathlib.Path("script.json").write_text(json.dumps([[["say", "Hello."]]] * 2))
    sys.exit()
"""
    agent = Path(scenes.__file__).with_name("scripted_agent.py").read_text()
    program.write_text(f"#!{sys.executable}{sign_in}{agent}")
    program.chmod(0o755)
    env = os.environ | {"PATH": os.pathsep.join([str(program.parent), str(BIN), os.defpath])}
    command = [sys.executable, "-m", "tareas", "init", "--no-channel"]
    with at_a_terminal(command, env, home) as (process, keyboard, screen_with):
        assert "installed here: acp:claude" in screen_with("Model:")
        os.write(keyboard, b"acp:claude\n")
        screen_with("It works.")
        assert process.wait(60) == 0
    assert "test of the connection" in (home / "agents/claude/heard").read_text()
    assert tomllib.loads((home / "config.toml").read_text()) == {"agent": {"model": "acp:claude"}}
