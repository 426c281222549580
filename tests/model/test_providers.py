import os
import subprocess
import sys

import pytest

from tareas_workers.model import warm
from tests.model.asking import ANTHROPIC, CHAT, OLLAMA, RESPONSES, ask, failure
from tests.support.model_server import error, text


@pytest.mark.parametrize("name", ["test", "test:test", "gpt-4o", "", "openai:", ":gpt-4o"])
def test_a_name_without_a_real_provider_gets_no_made_up_answer(server, name):
    problem = failure(name)
    assert (problem.retry, server.requests) == (False, [])
    assert "Write provider:model" in str(problem)


def test_an_unknown_provider_is_named(server):
    problem = failure("opneai:gpt-4o")
    assert not problem.retry
    assert "Unknown provider: opneai" in str(problem)


@pytest.mark.parametrize("blank", [False, True], ids=["unset", "blank"])
@pytest.mark.parametrize(
    ("name", "missing"),
    [
        (ANTHROPIC, ["ANTHROPIC_API_KEY"]),
        (RESPONSES, ["OPENAI_API_KEY", "OPENAI_BASE_URL"]),
        (OLLAMA, ["OLLAMA_BASE_URL"]),
        ("vllm:local", ["VLLM_BASE_URL"]),
    ],
)
def test_a_missing_setting_is_named(server, monkeypatch, name, missing, blank):
    for variable in missing:
        monkeypatch.setenv(variable, "")
        if not blank:
            monkeypatch.delenv(variable)
    # With no time allowed, nothing is sent even if the check were to fail.
    problem = failure(name, timeout=0)
    assert not problem.retry
    assert [variable for variable in missing if variable not in str(problem)] == []
    assert "test" not in str(problem)


@pytest.mark.parametrize(
    ("variable", "value"), [("OPENAI_BASE_URL", "127.0.0.1/v1"), ("OPENAI_API_KEY", "made\nup")]
)
def test_a_malformed_setting_is_named_but_not_shown(server, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    problem = failure(CHAT, timeout=0)
    assert not problem.retry
    assert variable in str(problem)
    assert value not in str(problem)


@pytest.mark.parametrize("name", [CHAT, OLLAMA])
def test_a_local_server_needs_no_key(server, monkeypatch, name):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("OLLAMA_API_KEY")
    server.replies(text("done"))
    assert ask(name).text == "done"


def test_other_providers_work_and_do_not_retry_either(server, monkeypatch):
    monkeypatch.setenv("VLLM_BASE_URL", server.env["OPENAI_BASE_URL"])
    server.replies(error(503), text("done"))
    assert failure("vllm:served").retry
    assert ask("vllm:served").text == "done"


def test_warming_sends_nothing_and_never_raises(server):
    for name in (CHAT, "script", "test", "nobody:home", "", None):
        warm(name)
    assert server.requests == []
    assert os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] == os.environ["PYDANTIC_AI_NO_BANNER"] == "1"


def test_the_heavy_libraries_wait_until_they_are_needed():
    program = (
        "import sys, tareas_workers.model, tareas_workers.mcp_client;"
        "tareas_workers.model.warm('script');"
        "print(sorted({'pydantic_ai', 'openai', 'anthropic', 'mcp'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
