import json

import pytest

from tareas.errors import InputError
from tests.support.model_server import call, error, terminal, text
from tests.support.plain_mcp_server import PlainMcpServer

pytestmark = pytest.mark.parametrize("database", ["sqlite"])

CLAUDE = "anthropic:claude-sonnet-4-6"


def test_a_search_is_in_the_log_and_the_cost_and_counts_as_work(bench, model):
    bench.configure(f'[models."{CLAUDE}"]\ninput_price = 0\noutput_price = 0')
    model.replies(text("Sunny.", searches=("weather in Lima",)))
    run = bench.work(bench.create(model=CLAUDE, tools=["search"]))
    assert (run.status, run.output, run.cost, model.confirmed) == ("succeeded", "Sunny.", 0.01, [])
    assert run.steps[0].reason == 'Searched the web for "weather in Lima".'


def test_a_resumed_run_sends_back_what_was_found(bench, model):
    model.replies(terminal("true", searches=("news",)), text("Done."))
    run = bench.work(bench.create(model=CLAUDE, tools=["search"]))
    bench.scheduler.approve(bench.scheduler.approvals()[0].id)
    assert bench.resume(run).status == "succeeded"
    assert "sealed page" in json.dumps(model.requests[1].body["messages"])


def test_a_paused_search_goes_on_and_every_part_is_counted(bench, model):
    model.replies(text("", searches=("one",), finish="pause_turn"), text("Found.", searches=("two",)))
    run = bench.work(bench.create(model=CLAUDE, tools=["search"]))
    assert (run.output, run.tokens, round(run.cost, 2)) == ("Found.", 30, 0.02)
    assert run.steps[0].reason == 'Searched the web for "one". Searched the web for "two".'
    assert model.requests[1].body["messages"][-1]["role"] == "assistant"


def test_a_search_that_never_ends_fails_the_run(bench, model):
    model.respond_with(lambda _: text("", searches=("more",), finish="pause_turn"))
    run = bench.work(bench.create(model=CLAUDE, tools=["search"]))
    assert (run.status, len(model.requests), round(run.cost, 2)) == ("failed", 4, 0.04)


def test_an_mcp_server_named_search_keeps_its_name(bench, model):
    with PlainMcpServer() as server:
        bench.configure(f'[mcp.search]\nurl = "{server.url}"')
        model.replies(call("search_act"), text("Found."))
        run = bench.work(bench.create(model="ollama:qwen3", tools=["search"], trusted=True))
        assert (run.status, len(server.calls)) == ("succeeded", 1)


@pytest.mark.parametrize(
    ("options", "way_out"),
    [
        ({"model": "ollama:qwen3", "tools": ["search"]}, "MCP server"),
        ({"model": "script", "effort": "high"}, "Remove effort"),
        ({"effort": "utmost"}, "high"),
    ],
)
def test_what_cannot_work_is_refused_when_the_task_is_made(bench, options, way_out):
    with pytest.raises(InputError, match=way_out):
        bench.create(**options)


def test_effort_is_sent_and_a_fallback_that_cannot_take_it_says_so(bench, model):
    model.replies(error(404))
    task = bench.create(model="openai:gpt-5.4", effort="high", fallback_models=["openai-chat:homemade"])
    run = bench.work(task)
    assert [request.body["reasoning"]["effort"] for request in model.requests] == ["high"]
    assert run.status == "failed"
    assert "openai-chat:homemade cannot be told an effort" in run.reason
