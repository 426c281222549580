"""Choosing an outside agent, its table, and signing in to it."""

import json

import pytest
import tomli_w

from tareas.agents import tool
from tareas.errors import ConfigError, InputError
from tareas.operations.context import Actor


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"model": "acp:opencod"}, 'Did you mean "opencode"'),
        ({"model": "acp:"}, "Choose claude, codex, gemini, opencode"),
        ({"model": "acp:claude", "effort": "high"}, "cannot be told an effort"),
        ({"model": "acp:claude", "tools": ["search"]}, "has no web search"),
        ({"model": "acp:claude", "fallback_models": ["ollama:qwen3"]}, "No model can take over"),
        ({"fallback_models": ["acp:claude"]}, "cannot take over from a model"),
        ({"model": "acp:codex", "max_daily_cost": 1}, "reports no cost"),
    ],
)
def test_what_cannot_work_is_refused_when_the_task_is_made(site, options, fault):
    with pytest.raises(InputError, match=fault):
        site.create(**options)


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        ("[acp.goose]\nargs = []", '"goose" needs a command'),
        ('[acp.claude]\nhome = "~"', "a folder of its own"),
    ],
)
def test_a_faulty_table_is_refused(site, table, fault):
    site.configure(table)
    with pytest.raises(ConfigError, match=fault):
        site.create()


def test_only_a_person_chooses_one(site):
    site.configure('[scheduler.agents]\nmodels = ["acp:claude"]')
    asked = {
        "action": "create",
        "name": "mine",
        "schedule": "daily",
        "prompt": "Hello",
        "model": "acp:claude",
    }
    answer = tool.call(site.ctx.acting_as(Actor("agent", "mcp", agent=True)), asked)
    assert "may not give a task an outside agent" in answer["error"]


def test_connect_runs_the_programs_own_sign_in_in_its_home(site, tmp_path):
    (program := tmp_path / "program").write_text(
        '#!/bin/sh\necho "$* $XDG_DATA_HOME$KEY" >> ~/log; echo Hello'
    )
    program.chmod(0o755)
    table = {"command": str(program), "args": ["opencode-ai", "acp"], "env": {"KEY": "${OUR_KEY}"}}
    site.configure(tomli_w.dumps({"acp": {"opencode": table}}))
    env = {"XDG_DATA_HOME": str(tmp_path), "OUR_KEY": "made-up"}

    assert json.loads(site.cli("connect", "opencode", "--json", env=env).stdout)["signed_in"]
    assert "Signed out" in site.cli("connect", "acp:opencode", "--remove", env=env).stdout
    log = (site.home / "agents/opencode/log").read_text()
    assert log == "opencode-ai auth login made-up\nopencode-ai auth logout made-up\n"
    assert site.cli("connect", "opencode", env=env | {"TAREAS_RUN_ID": "a-run"}).returncode != 0
