import json

import pytest

from tareas_workers.model import Call, Turn
from tests.model.asking import (
    ANTHROPIC,
    ANTHROPIC_UNSTREAMED,
    CHAT,
    OLLAMA,
    RESPONSES,
    SECRET,
    ask,
    every_client,
    every_wire,
)
from tests.support.model_server import call, raw, terminal, text


@every_client
def test_one_ask_is_one_request_that_carries_the_whole_question(server, name):
    server.replies(text("All tidy", tokens=(120, 7)))
    reply = ask(name)
    assert (reply.text, reply.calls, reply.cut_off) == ("All tidy", (), False)
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (120, 7)
    [request] = server.requests
    assert request.model == name.partition(":")[2]
    assert request.instructions.endswith("Nobody is watching.")
    assert (request.prompt, request.tools, request.turn) == ("Tidy up", ["terminal"], 0)


def test_each_provider_speaks_its_own_wire_format(server):
    server.respond_with(lambda request: text(request.wire))
    wires = [ask(name, tools=()).text for name in (CHAT, OLLAMA, RESPONSES, ANTHROPIC)]
    assert wires == ["chat", "chat", "responses", "anthropic"]
    assert server.requests[-1].body["stream"] is True


@every_client
def test_calls_come_back_in_order_beside_the_text(server, name):
    server.replies(terminal("df", "uptime", text="Looking"))
    reply = ask(name)
    assert reply.calls == (Call("terminal", {"command": "df"}), Call("terminal", {"command": "uptime"}))
    assert (reply.text, len(server.requests)) == ("Looking", 1)


@every_wire
@pytest.mark.parametrize(
    ("scripted", "calls"),
    [
        (text(""), ()),
        (text("", thinking="Hmm"), ()),
        (call("invented", {"a": 1}), (Call("invented", {"a": 1}),)),
        (call("terminal", {"command": 7}), (Call("terminal", {"command": 7}),)),
        (call("terminal", ""), (Call("terminal", {}),)),
        (call("terminal", '{"command": "l'), (Call("terminal", None),)),
        (call("terminal", "[1]"), (Call("terminal", None),)),
    ],
    ids=["empty", "only thinking", "unknown tool", "wrong type", "no arguments", "broken JSON", "array"],
)
def test_a_poor_reply_is_returned_as_it_came_and_can_be_replayed(server, name, scripted, calls):
    server.replies(scripted, text("Sorry"))
    reply = ask(name)
    assert (reply.text, reply.calls, len(server.requests)) == ("", calls, 1)
    assert ask(name, Turn(reply, ("Try again",) * len(calls))).text == "Sorry"


@every_wire
def test_a_reply_that_reached_the_length_limit_says_so(server, name):
    server.replies(text("The first half", cut_off=True), call("terminal", '{"comm', cut_off=True))
    assert [ask(name).cut_off, ask(name).cut_off, len(server.requests)] == [True, True, 2]


@pytest.mark.parametrize("name", [CHAT, RESPONSES, ANTHROPIC])
def test_a_known_model_has_a_cost(server, name):
    server.replies(text("done", tokens=(1000, 100)))
    assert 0.001 < ask(name).usage.cost < 0.01


@pytest.mark.parametrize("name", ["openai-chat:home-made", "openai:home-made", "anthropic:home-made", OLLAMA])
def test_an_unknown_price_is_not_zero(server, name):
    server.replies(text("done"))
    assert ask(name).usage.cost is None


def test_a_server_that_sends_the_bare_minimum_is_understood(server):
    function = {"name": "terminal", "arguments": '{"command": "ls"}'}
    message = {"role": "assistant", "tool_calls": [{"type": "function", "function": function}] * 2}
    bare = {"id": "1", "object": "chat.completion", "model": "gpt-4o"}
    server.replies(raw(json.dumps({**bare, "choices": [{"index": 0, "message": message}]})), text("done"))
    reply = ask(CHAT)
    assert (len(reply.calls), reply.usage.is_estimate) == (2, True)
    assert min(reply.usage.input_tokens, reply.usage.output_tokens, reply.usage.cost) > 0
    assert ask(CHAT, Turn(reply, ("a", "b"))).text == "done"


@every_wire
@pytest.mark.parametrize("thinking", ["Hmm", f"The password is {SECRET}"])
def test_secrets_are_masked_everywhere_in_a_reply(server, name, thinking):
    arguments = {"command": f"login {SECRET}", "more": [{SECRET: SECRET}]}
    server.replies(call("terminal", arguments, text=f"Using {SECRET}", thinking=thinking), text("done"))
    reply = ask(name)
    assert reply.text == "Using ***"
    assert reply.calls == (Call("terminal", {"command": "login ***", "more": [{"***": "***"}]}),)
    assert "login ***" in reply.native
    assert "hunter" not in reply.native
    assert ask(name, Turn(reply, ("ok",))).text == "done"


@every_wire
def test_a_secret_is_masked_in_arguments_that_are_broken_json(server, name):
    server.replies(call("terminal", json.dumps({"command": SECRET})[:-1]))
    assert "hunter" not in ask(name).native


@every_wire
def test_half_a_surrogate_pair_does_not_reach_the_store(server, name):
    server.replies(text("a\ud83db"))
    assert ask(name).text == "a?b"


def test_a_secret_split_between_two_blocks_of_text_is_masked(server):
    blocks = [{"type": "text", "text": half} for half in (SECRET[:6], SECRET[6:])]
    message = {"id": "1", "type": "message", "role": "assistant", "model": "m", "stop_reason": "end_turn"}
    usage = {"input_tokens": 1, "output_tokens": 1}
    server.replies(raw(json.dumps({**message, "content": blocks, "usage": usage})))
    reply = ask(ANTHROPIC_UNSTREAMED)
    assert reply.text == "***"
    assert "hunter" not in reply.native
