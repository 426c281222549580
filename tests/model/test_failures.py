import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from tests.model.asking import (
    ANTHROPIC,
    CHAT,
    OLLAMA,
    RESPONSES,
    SECRET,
    ask,
    every_client,
    every_wire,
    failure,
)
from tests.support.model_server import drop, error, raw, text
from tests.support.servers import free_port


@every_wire
def test_the_status_decides_on_a_retry_and_no_sdk_retries_by_itself(server, name):
    passing, lasting = [408, 409, 429, 500, 502, 503, 529], [400, 401, 402, 403, 404]
    for count, status in enumerate(passing + lasting, 1):
        server.replies(error(status, "The provider's\nown words"))
        problem = failure(name)
        assert (problem.retry, problem.retry_after, len(server.requests)) == (status in passing, None, count)
        assert str(problem).startswith(name)
        assert str(problem).endswith(f"(HTTP {status}): The provider's own words")


@every_wire
@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after-ms": "250"}, 0.25),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "inf"}, None),
    ],
)
def test_retry_after_is_passed_on(server, name, headers, seconds):
    server.replies(error(429, headers=headers))
    assert failure(name).retry_after == seconds


def test_retry_after_may_be_a_date(server):
    server.replies(
        error(503, retry_after=format_datetime(datetime.now(UTC) + timedelta(days=1), usegmt=True))
    )
    assert failure(CHAT).retry_after == pytest.approx(86400, abs=600)


@pytest.mark.parametrize(
    ("name", "scripted"),
    [
        (CHAT, error(429, code="insufficient_quota")),
        (RESPONSES, error(429, code="insufficient_quota")),
        (ANTHROPIC, error(400, "Your credit balance is too low to access the Anthropic API.")),
    ],
)
def test_an_exhausted_quota_is_not_retried(server, name, scripted):
    server.replies(scripted)
    problem = failure(name)
    assert not problem.retry
    assert "no quota or credit left" in str(problem)


@every_client
@pytest.mark.parametrize(
    "scripted",
    [drop(), raw("<html>Gateway</html>"), raw("{}"), raw("<html>Bad gateway</html>", status=502)],
    ids=["dropped", "not JSON", "empty object", "proxy page"],
)
def test_a_broken_exchange_can_be_retried(server, name, scripted):
    server.replies(scripted, text("done"))
    assert (failure(name).retry, len(server.requests)) == (True, 1)
    assert ask(name).text == "done"


STREAM_START = (
    'event: message_start\ndata: {"type": "message_start", "message": {"id": "m", "type": "message", '
    '"role": "assistant", "model": "m", "content": [], "usage": {"input_tokens": 1, "output_tokens": 1}}}\n\n'
    'event: content_block_start\ndata: {"type": "content_block_start", "index": 0, '
    '"content_block": {"type": "text", "text": "The backup is"}}\n\n'
)
OVERLOADED = (
    'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error", "message": "x"}}\n\n'
)


@pytest.mark.parametrize("ending", ["", OVERLOADED], ids=["ends early", "error event"])
def test_half_a_stream_is_not_taken_for_a_reply(server, ending):
    server.replies(raw(STREAM_START + ending))
    assert (failure(ANTHROPIC).retry, len(server.requests)) == (True, 1)


def test_a_server_that_is_down_can_be_retried(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", f"http://127.0.0.1:{free_port()}/v1")
    problem = failure(OLLAMA)
    assert problem.retry
    assert "could not be reached" in str(problem)


def test_a_silent_server_times_out(server):
    server.respond_with(lambda _: text("late", hold=threading.Event()))
    problem = failure(CHAT, timeout=0.3)
    assert (problem.retry, str(problem)) == (True, f"{CHAT} did not answer within 0.3 s")


@every_wire
def test_errors_are_masked_and_short(server, name):
    server.replies(error(401, f"Wrong key {SECRET} " * 100))
    problem = failure(name)
    assert "_API_KEY (HTTP 401): Wrong key ***" in str(problem)
    assert "hunter" not in str(problem)
    assert len(str(problem)) <= 400
    assert problem.__suppress_context__
    assert problem.__cause__ is None


def test_an_unscripted_request_says_so(server):
    assert "scripted no reply" in str(failure(CHAT))
