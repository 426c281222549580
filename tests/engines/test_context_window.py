"""A long conversation is shortened, and an answer to half a prompt is never a result."""

import json
from itertools import pairwise

import pytest

from tests.support.model_server import error, terminal, text

pytestmark = pytest.mark.parametrize("database", ["sqlite"])

MODEL = "ollama:small"
PAGE = "yes 'page {0} has one more line' | head -c {1}"


def tokens_of(request):
    return len(json.dumps([request.body["messages"], request.body["tools"]])) // 4


def reader(pages, size=5000, count=tokens_of, **options):
    def respond(request):
        tokens = (count(request), 20)
        if request.turn < pages:
            return terminal(PAGE.format(request.turn, size), tokens=tokens, **options)
        return text("Read.", tokens=tokens, **options)

    return respond


def test_a_known_window_is_never_passed_and_is_seldom_shortened(bench, model):
    bench.configure(f'[models."{MODEL}"]\ncontext_tokens = 16384')
    model.respond_with(reader(20))
    run = bench.work(bench.create("The task", model=MODEL, trusted=True))
    assert (run.status, run.reason) == (
        "succeeded",
        "Output was shortened to fit the model's context window.",
    )
    assert max(map(tokens_of, model.requests)) < 16384
    assert {request.prompt for request in model.requests} == {"The task"}
    results = [request.results for request in model.requests]
    assert all(len(seen[-1]) > 5000 for seen in results[1:])
    assert sum(after[:-1] != before for before, after in pairwise(results)) <= 4


def test_after_the_providers_error_it_goes_on_and_a_resumed_run_sees_the_same(bench, model):
    respond = reader(4)
    model.respond_with(lambda r: error(400, "context length exceeded") if tokens_of(r) > 4000 else respond(r))
    run = bench.work(bench.create(model=MODEL))
    while run.status == "waiting":
        bench.scheduler.approve(run.approvals[-1].id)
        run = bench.resume(run)
    assert (run.status, len(run.approvals)) == ("succeeded", 4)
    assert sum(tokens_of(request) > 4000 for request in model.requests) == 1
    before, after = (request.results[0] for request in model.requests[-2:])
    assert before == after and 'Removed to fit the context window. read_output with step "1-1"' in after


@pytest.mark.parametrize(
    "read",
    [lambda whole: 4096, lambda whole: 2050, lambda whole: 3500 if whole > 6000 else 2000],
    ids=["to the window", "to half", "by whole messages"],
)
def test_an_answer_to_a_silently_cut_prompt_is_thrown_away(bench, model, read):
    respond = reader(3, size=9000)

    def cutting(request):
        whole = tokens_of(request)
        return text("What task?", tokens=(read(whole), 5)) if whole > 4096 else respond(request)

    model.respond_with(cutting)
    run = bench.work(bench.create(model=MODEL, trusted=True))
    assert (run.status, run.output) == ("succeeded", "Read.")
    assert run.tokens > sum(step.tokens or 0 for step in run.steps)


def test_a_long_precheck_is_shortened_inside_its_wrapper(bench, model):
    model.respond_with(lambda request: text("Seen.", tokens=(min(tokens_of(request), 4096), 5)))
    run = bench.work(bench.create("The task", model=MODEL, trusted=True, precheck=PAGE.format(0, 16_000)))
    assert (run.status, len(model.requests)) == ("succeeded", 2)
    assert model.requests[1].prompt.startswith("The task\n\n<precheck_output>\n")
    assert "characters cut" in model.requests[1].prompt.partition("\n</precheck_output>")[0]


def test_a_cut_is_noticed_in_numbers_which_take_more_tokens_than_prose(bench, model):
    model.replies(terminal("seq 2300"), text("What task?", tokens=(4096, 5)), text("Read."))
    assert bench.work(bench.create(model=MODEL, trusted=True)).output == "Read."


def test_a_task_that_cannot_fit_a_known_window_is_never_sent(bench, model):
    bench.configure(f'[models."{MODEL}"]\ncontext_tokens = 5000')
    run = bench.work(bench.create("Check one more thing. " * 2000, model=MODEL))
    assert (run.status, model.requests, "does not fit the 5,000 tokens" in run.reason) == ("failed", [], True)


@pytest.mark.parametrize("sizes", [(12_000, 4000, 4000), (6000, 12_000, 5000, 5000)])
def test_a_server_that_counts_only_the_new_part_is_known_for_the_whole_run(bench, model, sizes):
    counts = [700, *(size // 4 for size in sizes)]
    model.replies(
        *(terminal(PAGE.format(0, size), tokens=(n, 5)) for size, n in zip(sizes, counts, strict=False))
    )
    model.replies(text("Read.", tokens=(counts[-1], 5)))
    run = bench.work(bench.create(model=MODEL, trusted=True))
    assert (run.output, run.reason) == ("Read.", None)


def test_a_task_that_alone_is_too_long_fails_with_the_remedy(bench, model):
    model.respond_with(lambda _: text("Hello!", tokens=(4096, 5)))
    run = bench.work(bench.create("Check one more thing. " * 2000, model=MODEL))
    assert (run.status, run.output, len(model.requests)) == ("failed", None, 1)
    assert "OLLAMA_CONTEXT_LENGTH" in run.reason and "context_tokens" in run.reason


@pytest.mark.parametrize(
    "respond",
    [
        reader(4, count=lambda _: 1000),
        reader(
            4, count=lambda request: len(request.results[-1]) // 4 if request.turn else tokens_of(request)
        ),
        reader(4, count=lambda request: tokens_of(request) * 2 // 3),
        reader(4, count=lambda _: 600, usage={"prompt_tokens_details": {"cached_tokens": 9000}}),
    ],
    ids=["constant", "only the new part", "a thrifty tokenizer", "cached apart"],
)
def test_odd_counts_raise_no_alarm(bench, model, respond):
    model.respond_with(respond)
    run = bench.work(bench.create(model=MODEL, trusted=True))
    assert (run.status, run.reason, len(model.requests)) == ("succeeded", None, 5)


def test_missing_counts_are_not_taken_for_a_cut_prompt(bench, model):
    model.respond_with(reader(4, count=lambda _: 0))
    run = bench.work(bench.create(model=MODEL, trusted=True))
    assert (run.status, len(model.requests)) == ("succeeded", 5)
    assert run.reason == f"{MODEL} reported no usage, so tokens and cost are estimates."
