"""Runs on a model whose thinking is bound to its conversation. No reply that was paid for is lost."""

import pytest

from tests.support.model_server import call, error, terminal, text

pytestmark = pytest.mark.parametrize("database", ["sqlite"])

MODEL = "anthropic:claude-sonnet-5-5"
HMM = {"thinking": "Let me see."}


def refused(model):
    return sum(bool(request.fault()) for request in model.requests)


def assert_every_reply_was_kept(run, count):
    paid = [step.tokens for step in run.steps if step.kind == "reply"]
    assert (len(paid), sum(paid)) == (count, run.tokens)


@pytest.mark.parametrize("before", [[], [terminal("cp absent copy", **HMM)]])
def test_an_admitted_failure_is_a_failure(bench, model, before):
    model.confirms = False
    admission = call("finish", {"outcome": "failed", "message": "No file."}, **HMM)
    model.replies(*before, text("Copied.", **HMM), admission)
    run = bench.work(bench.create(model=MODEL, trusted=True))
    assert (run.status, run.reason, refused(model)) == ("failed", "The agent reported a failure: No file.", 0)
    assert_every_reply_was_kept(run, len(before) + 2)


def test_the_findings_at_max_steps_are_kept_also_across_approvals(bench, model):
    model.respond_with(lambda r: text("Two are fine.", **HMM) if r.remarks else terminal("true", **HMM))
    run = bench.work(bench.create(model=MODEL, max_steps=3))
    while run.status == "waiting":
        bench.scheduler.approve(run.approvals[-1].id)
        run = bench.resume(run)
    assert (run.status, run.output, refused(model)) == ("failed", "Two are fine.", 0)
    assert_every_reply_was_kept(run, 3)


@pytest.mark.parametrize("trusted", [True, False], ids=["at once", "resumed at each step"])
def test_a_shortened_run_goes_on_without_its_old_thinking(bench, model, trusted):
    bench.configure(f'[models."{MODEL}"]\ncontext_tokens = 8000')
    model.replies(*[terminal("yes one more line | head -c 6000", **HMM)] * 6, text("Read.", **HMM))
    run = bench.work(bench.create(model=MODEL, trusted=trusted))
    while run.status == "waiting":
        bench.scheduler.approve(run.approvals[-1].id)
        run = bench.resume(run)
    assert (run.status, run.output, refused(model)) == ("succeeded", "Read.", 1)
    assert "shortened" in run.reason
    assert_every_reply_was_kept(run, 7)


def test_a_run_goes_to_its_fallback_and_back(bench, model):
    model.replies(terminal("true", **HMM), error(529), terminal("true", **HMM), error(503), text("Ok", **HMM))
    run = bench.work(bench.create(model=MODEL, fallback_models=["openai:gpt-5.4"], trusted=True))
    assert (run.status, run.output, model.requests[-1].wire) == ("succeeded", "Ok", "anthropic")
    assert_every_reply_was_kept(run, 3)


def test_a_reply_to_a_result_is_a_conversation_of_its_own(bench, model):
    model.replies(*[terminal("true", **HMM), text("Fine.", **HMM)] * 2)
    first = bench.work(bench.create(model=MODEL, trusted=True))
    run = bench.resume(bench.scheduler.reply(first.id, "Look again"))
    assert (run.status, run.output, refused(model)) == ("succeeded", "Fine.", 0)
    assert_every_reply_was_kept(run, 2)
