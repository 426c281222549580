"""A response that arrives as HTTP 200 can still be no answer, and is billed all the same."""

import json

import pytest

from tareas.config.settings import ModelTable
from tareas_workers.model import Call, RefusalError, Reply, TooLongError, Turn, Usage
from tests.model.asking import ANTHROPIC, ANTHROPIC_UNSTREAMED, CHAT, OLLAMA, ask, every_wire, failure
from tests.support.model_server import error, raw, text
from tests.support.proxy_server import ProxyServer


def completion(message, **choice):
    choices = [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop", **choice}]
    return raw(
        json.dumps({"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": choices})
    )


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        (CHAT, "error"),
        (CHAT, "abort"),
        (OLLAMA, "insufficient_system_resource"),
        (ANTHROPIC, "pause_turn"),
        (ANTHROPIC_UNSTREAMED, "never_heard_of"),
    ],
)
def test_half_an_answer_is_retried_and_counted(server, name, reason):
    server.replies(text("The backup is", finish=reason, tokens=(70, 3)))
    broken = failure(name, charged=(charged := []))
    assert (broken.retry, reason in str(broken)) == (True, True)
    assert [usage.tokens for usage in charged] == [73]


@pytest.mark.parametrize("reason", ["eos", "end_turn", "STOP"])
def test_other_words_for_a_whole_answer_are_accepted(server, reason):
    server.replies(text("Whole", finish=reason))
    assert ask(CHAT).text == "Whole"


@pytest.mark.parametrize(
    ("name", "reply", "explanation"),
    [
        (
            CHAT,
            completion({"content": None, "refusal": "I cannot help with that."}),
            "I cannot help with that.",
        ),
        (CHAT, text("Here is how", finish="content_filter"), "content_filter"),
        (ANTHROPIC, text("Here is how", finish="refusal"), "refusal"),
    ],
)
def test_a_refusal_fails_with_its_explanation(server, name, reply, explanation):
    server.replies(reply)
    refusal = failure(name)
    assert (type(refusal), refusal.retry, explanation in str(refusal)) == (RefusalError, False, True)


@pytest.mark.parametrize(("status", "retry"), [(402, False), (401, False), (429, True), (502, True)])
def test_an_error_inside_200_is_handled_as_its_status(server, status, retry):
    body = {"error": {"code": status, "message": "Add more credits"}, "usage": {"prompt_tokens": 9}}
    server.replies(raw(json.dumps(body)))
    inside = failure(CHAT, charged=(charged := []))
    assert str(inside).endswith(f"(HTTP {status}): Add more credits")
    assert (inside.retry, [usage.tokens for usage in charged]) == (retry, [9])


def test_an_error_inside_a_choice_is_quoted(server):
    fault = {"code": 502, "message": "Provider disconnected"}
    server.replies(completion({"content": "Half"}, finish_reason="error", error=fault))
    assert str(failure(CHAT)).endswith("Provider disconnected")


def test_an_error_with_no_wrapper_is_one_too(server):
    server.replies(raw('{"object": "error", "message": "no credit", "code": 402}'))
    assert str(failure(CHAT)).endswith("(HTTP 402): no credit")


@pytest.mark.parametrize(
    "ending", [{"finish_reason": "tool_calls"}, {"native_finish_reason": "MALFORMED_FUNCTION_CALL"}]
)
def test_a_call_that_got_lost_is_no_answer(server, ending):
    server.replies(completion({"content": "Let me check the disks."}, **ending))
    assert failure(CHAT).retry


def test_a_402_that_names_a_time_is_retried(server):
    server.replies(error(402, "Credit is reserved", retry_after=7))
    reserved = failure(CHAT)
    assert (reserved.retry, reserved.retry_after) == (True, 7)


@pytest.mark.parametrize(
    ("name", "message", "window"),
    [
        (CHAT, "This model's maximum context length is 8192 tokens. However, you sent 9000.", 8192),
        (CHAT, "request (5000 tokens) exceeds the available context size (4096 tokens)", 4096),
        (ANTHROPIC, "prompt is too long: 210000 tokens > 200000 maximum", 200_000),
        (OLLAMA, "the input length exceeds the context length", None),
    ],
)
def test_a_full_window_is_told_from_other_errors(server, name, message, window):
    server.replies(error(400, message))
    full = failure(name)
    assert (type(full), full.window) == (TooLongError, window)


def test_arguments_may_come_as_an_object(server):
    function = {"name": "terminal", "arguments": {"command": "df"}}
    server.replies(completion({"tool_calls": [{"id": "a", "type": "function", "function": function}]}))
    assert ask(CHAT).calls == (Call("terminal", {"command": "df"}),)


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("notes</think>answer", "answer"),
        ("<think>notes</think>\n\nanswer", "answer"),
        ("I want `df -h. notes</think>answer", "answer"),
        ("3 replies leaked the </think> tag.", "3 replies leaked the </think> tag."),
        ("<thinking>notes that never end", ""),
        ("The log holds `</think>` twice.", "The log holds `</think>` twice."),
    ],
)
def test_reasoning_stays_out_of_the_text(server, said, kept):
    server.replies(text(said))
    assert ask(CHAT).text == kept


@every_wire
def test_nothing_blank_is_sent_back(server, name):
    nothing = Usage(0, 0, None)
    looked = Reply(" \n", (Call("terminal", {"command": "true"}),), nothing, False, "")
    server.replies(text("Fine"))
    assert ask(name, Turn(looked, ("",)), Turn(Reply("", (), nothing, False, ""), (), "Go on")).text == "Fine"
    assert (server.requests[0].results, server.requests[0].remarks) == (["(no output)"], ["Go on"])


def test_a_reported_cost_beats_the_configured_price_which_beats_the_published(server):
    prices, tokens = ModelTable(input_price=1, output_price=3), (2000, 1000)
    server.replies(text("a", tokens=tokens, usage={"cost": 0.42}), text("b", tokens=tokens))
    assert [ask(CHAT, prices=prices).usage.cost for _ in range(2)] == [0.42, pytest.approx(0.005)]


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_model_is_reached_through_a_proxy_unless_it_is_exempt(server, monkeypatch, scheme):
    server.replies(text("Through"), text("Direct"))
    with ProxyServer() as proxy:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy.address}")
        assert (ask(CHAT).text, len(proxy.asked)) == ("Through", 1)
    monkeypatch.setenv("NO_PROXY", "localhost,127.0.0.1")
    assert ask(CHAT).text == "Direct"


def test_a_failure_through_a_proxy_names_it_and_not_its_password(server, monkeypatch):
    with ProxyServer() as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks5://me:sesame@{proxy.address}")
    away = failure(CHAT)
    assert f"through the proxy socks5://{proxy.address} (ALL_PROXY)" in str(away)
    assert (away.retry, "sesame" in str(away)) == (True, False)
    monkeypatch.setenv("ALL_PROXY", "ftp://127.0.0.1:9")
    assert not failure(CHAT).retry
