"""A run waits for its plan's usage limit to reset, and the wait is not work."""

import json
from datetime import timedelta

import pytest

from tareas.text.times import moment
from tests.support.model_server import error, raw, terminal, text
from tests.support.site import now

pytestmark = pytest.mark.parametrize("database", ["sqlite"])


def limit(status=429, **about):
    return raw(json.dumps({"error": {"message": "The usage limit has been reached", **about}}), status=status)


def chatgpt(reset):
    return limit(type="usage_limit_reached", resets_at=int(reset.timestamp()))


def anthropic(reset):
    said = (
        f"You have reached your specified API usage limits. You will regain access on {reset:%F at %R} UTC."
    )
    return error(400, said)


def openrouter(reset):
    headers = {"X-RateLimit-Reset": str(int(reset.timestamp()) * 1000)}
    return limit(message="Rate limit exceeded: free-models-per-day.", code=429, metadata={"headers": headers})


def later(**length):
    return (now() + timedelta(**length)).replace(second=0, microsecond=0)


def due(bench, run):
    bench.sql("UPDATE runs SET ready_at = :now WHERE id = :run", now=now(), run=run.id)
    return bench.resume(run)


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("openai:gpt-5.4", chatgpt),
        ("anthropic:claude-haiku-4-5", anthropic),
        ("openai-chat:free", openrouter),
    ],
)
def test_the_run_waits_past_its_timeout_and_repeats_nothing(bench, model, name, refusal):
    reset = later(hours=5)
    model.replies(terminal("echo once"), *[refusal(reset)] * 2, text("Done."))
    run = bench.work(bench.create(model=name, timeout="5m", trusted=True, timezone="UTC"))
    assert run.status == "queued"
    assert run.reason.endswith(f"The run waits until the limit resets, {moment(reset, 'UTC')}.")
    assert due(bench, run).status == "queued"
    run = due(bench, run)
    assert (run.status, [step.kind for step in run.steps].count("command")) == ("succeeded", 1)


@pytest.mark.parametrize(
    "refusal",
    [
        limit(type="usage_limit_reached", resets_in_seconds=1200),
        error(429, "Rate limit reached on tokens per day (TPD)", retry_after=1200),
    ],
)
def test_it_is_not_woken_before_a_near_reset(bench, model, refusal):
    model.replies(refusal)
    began, run = now(), bench.work(bench.create(timeout="5m"))
    query = "SELECT count(*) FROM runs WHERE ready_at BETWEEN :first AND :last AND retries = 0"
    wait = timedelta(seconds=1200)
    assert run.status == "queued"
    assert bench.sql(query, first=began + wait, last=now() + wait + timedelta(seconds=6))[0][0] == 1


@pytest.mark.parametrize(("catch_up", "status"), [("6h", "queued"), ("4h", "failed")])
def test_catch_up_bounds_the_wait(bench, model, catch_up, status):
    model.replies(chatgpt(later(hours=5)))
    run = bench.work(bench.create(catch_up=catch_up))
    assert (run.status, "limit resets" in run.reason) == (status, True)


def test_a_long_wait_is_told(bench, model):
    model.replies(chatgpt(later(minutes=30)), chatgpt(later(days=20)))
    run = bench.work(bench.create(name="Digest"))
    assert bench.notices() == []
    run = due(bench, run)
    assert bench.notices() == [("Digest: usage limit reached", run.reason)]


def test_a_fallback_answers_instead_of_a_wait(bench, model):
    model.replies(chatgpt(later(hours=5)), text("Done."))
    assert bench.work(bench.create(fallback_models=["ollama:qwen3"])).status == "succeeded"


@pytest.mark.parametrize(
    "about", [{}, {"resets_at": 1}, {"resets_at": 10**30}, {"resets_in_seconds": "soon"}]
)
def test_a_reset_that_cannot_be_true_is_not_waited_for(bench, model, about):
    model.replies(limit(type="usage_limit_reached", **about))
    assert "resets" not in bench.work(bench.create()).reason


def test_a_trial_fails_at_once_and_tells_no_channel(bench, model):
    model.replies(chatgpt(later(hours=5)))
    run = bench.resume(bench.scheduler.trial(bench.create(model="openai:gpt-5.4")))
    assert (run.status, "The limit resets" in run.reason, bench.notices()) == ("failed", True, [])
