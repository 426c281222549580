import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from tareas_workers.model import Call, Reply, Turn, Usage
from tests.model.asking import ANTHROPIC, CHAT, RESPONSES, SECRET, TERMINAL, ask, every_client, every_wire
from tests.support.model_server import terminal, text
from tests.support.model_server.thinking import SIGNATURE

STORED = Path(__file__).parent / "stored"
LOOKING = Reply("Looking", (Call("terminal", {"command": "df"}),), Usage(10, 5, None), False, native="")


@every_client
def test_earlier_turns_are_sent_again_with_their_results_in_order(server, name):
    server.replies(terminal("a", "b"), terminal("c"), text("done"))
    first = Turn(ask(name), ("A", ""))
    second = Turn(ask(name, first), ("C",))
    assert ask(name, first, second).text == "done"
    assert [request.turn for request in server.requests] == [0, 1, 2]
    assert server.requests[-1].results == ["A", "(no output)", "C"]
    assert server.requests[-1].instructions == server.requests[0].instructions


@every_wire
def test_a_turn_without_calls_is_followed_by_a_new_reply(server, name):
    server.replies(text("first"), text("second"))
    assert ask(name, Turn(ask(name), ())).text == "second"


@every_wire
@pytest.mark.parametrize("call_id", ["", "call_0"])
def test_missing_and_repeated_call_ids_do_not_break_replay(server, name, call_id):
    server.replies(terminal("a", "b", call_id=call_id), terminal("c", call_id=call_id), text("done"))
    first = Turn(ask(name), ("A", "B"))
    second = Turn(ask(name, first), ("C",))
    assert [call.arguments for call in first.reply.calls] == [{"command": "a"}, {"command": "b"}]
    assert ask(name, first, second).text == "done"
    assert server.requests[2].results == ["A", "B", "C"]
    assert server.requests[2].call_ids[:2] == server.requests[1].call_ids


@pytest.mark.parametrize("name", [RESPONSES, ANTHROPIC])
@pytest.mark.parametrize(("thinking", "signed"), [("Hmm", True), (SECRET, False)])
def test_signed_thinking_goes_back_unless_masking_changed_it(server, name, thinking, signed):
    server.replies(terminal("df", thinking=thinking), text("done"))
    ask(name, Turn(ask(name), ("ok",)))
    assert (SIGNATURE in json.dumps(server.requests[1].body)) is signed


# Users' databases hold replies like these. Add samples for a new version; never regenerate the old ones.
@pytest.mark.parametrize(
    ("name", "sample", "kept"),
    [
        (CHAT, "v1-chat.json", ["Check the disk first", "call_stored"]),
        (RESPONSES, "v1-responses.json", [SIGNATURE, '"rs_', '"fc_', "call_stored"]),
        (ANTHROPIC, "v1-anthropic.json", [SIGNATURE, "Check the disk first", "call_stored"]),
    ],
)
def test_replies_stored_by_earlier_releases_still_replay(server, name, sample, kept):
    server.replies(text("done"))
    # OpenAI's item ids go back only to the address that issued them.
    native = re.sub(r"http://127\.0\.0\.1:\d+", server.url, (STORED / sample).read_text())
    ask(name, Turn(replace(LOOKING, native=native), ("40% used",)))
    [request] = server.requests
    assert request.results == ["40% used"]
    assert [piece for piece in kept if piece not in json.dumps(request.body)] == []


@every_wire
@pytest.mark.parametrize(
    "native", ["", "{", "[]", '{"version": 99}', '{"version": 1, "response": {"parts": 3}}']
)
def test_an_unreadable_turn_is_rebuilt_from_its_text_and_calls(server, name, native):
    server.replies(text("done"))
    assert ask(name, Turn(replace(LOOKING, native=native), ("40% used",))).text == "done"
    [request] = server.requests
    assert (request.turn, request.results) == (1, ["40% used"])
    assert "Looking" in json.dumps(request.body)
    assert "df" in json.dumps(request.body)


@every_wire
@pytest.mark.parametrize("earlier", [CHAT, RESPONSES, ANTHROPIC])
def test_a_run_can_resume_on_another_provider(server, name, earlier):
    server.replies(terminal("df", thinking="Hmm"), text("done"))
    assert ask(name, Turn(ask(earlier), ("40% used",))).text == "done"
    assert server.requests[1].results == ["40% used"]


def test_a_reply_is_kept_when_the_tools_have_changed_since_the_thinking_before_it(server):
    name = "anthropic:claude-sonnet-5-5"
    server.replies(terminal("df", thinking="Hmm"), text("done"))
    first = Turn(ask(name), ("ok",))
    assert ask(name, first, tools=[replace(TERMINAL, description="Run it.")]).text == "done"
    assert [bool(request.fault()) for request in server.requests] == [False, True, False]


@pytest.mark.parametrize("name", [RESPONSES, "openai:unheard-of", CHAT, "openai-chat:openai/o3"])
def test_openai_is_told_to_store_nothing_and_a_conversation_does_not_need_it_to(server, name):
    server.replies(terminal("df", thinking="Hmm"), text("done"))
    assert ask(name, Turn(ask(name), ("ok",))).text == "done"
    assert [request.body["store"] for request in server.requests] == [False, False]


@pytest.mark.parametrize(
    "name", ["openai-chat:mistral-large", "openai-chat:openai/gpt-oss-20b", "ollama:qwen3", ANTHROPIC]
)
def test_other_servers_are_not_sent_that_field(server, name):
    server.replies(text("done"))
    ask(name)
    assert "store" not in server.requests[0].body
