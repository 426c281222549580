"""With no `context_tokens`, no answer counts that Ollama gave to a request that it had cut."""

import json
import re

import pytest

from tests.support.model_server import error, terminal, text

pytestmark = pytest.mark.parametrize("database", ["sqlite"])

MODEL = "ollama:Small"


def count(*parts):
    """Each digit and each line break is a token, as for Qwen."""
    words, digits = re.subn(r"\d|\\n", "", json.dumps(parts))
    return len(words) // 4 + digits


def ollama(model, window, commands=(), cut_to=lambda window: window):
    """Cuts as Ollama's server/prompt.go does: the oldest messages but the system's, and then tokens."""
    model.loaded.update({"other:latest": 131_072, "small:latest": window})

    def respond(request):
        system, *messages = request.body["messages"]
        sizes = [count(system, request.body["tools"], messages[at:]) for at in range(len(messages))]
        read = next((size for size in sizes if size <= window), cut_to(window))
        if sizes[0] > window:
            return text("What task?", tokens=(read, 5))
        if request.turn < len(commands):
            return terminal(commands[request.turn], tokens=(read, 20))
        return text("Read.", tokens=(read, 5))

    model.respond_with(respond)


@pytest.mark.parametrize(
    "cut_to",
    [lambda window: window, lambda window: window - 1, lambda window: window - (window - 5) // 2],
    ids=["to the window", "to one less", "to half"],
)
def test_a_task_that_is_too_long_fails_with_the_window_and_the_remedy(bench, model, cut_to):
    ollama(model, 6000, cut_to=cut_to)
    run = bench.work(bench.create("Check one more thing. " * 950, model=MODEL))
    assert (run.status, run.output, len(model.requests)) == ("failed", None, 1)
    assert "outgrew the 6,000 tokens" in run.reason and "OLLAMA_CONTEXT_LENGTH" in run.reason


@pytest.mark.parametrize(
    "command", ["yes 'one more line of it' | head -c 12000", "seq 1000 1650"], ids=["prose", "numbers"]
)
def test_a_result_never_pushes_the_task_out(bench, model, command):
    ollama(model, 6000, [command])
    run = bench.work(bench.create("Check one more thing. " * 450, model=MODEL, trusted=True))
    assert (run.status, run.output) == ("succeeded", "Read.")
    assert "Shortened to fit the context window" in model.requests[-1].results[0]


def test_what_fits_is_sent_whole_and_once(bench, model):
    ollama(model, 6000, ["seq 100", "yes 'one more line' | head -c 3000"])
    run = bench.work(bench.create(model=MODEL, trusted=True))
    assert (run.output, run.reason, len(model.requests)) == ("Read.", None, 3)


def test_a_count_that_only_looks_like_a_window_fails_nothing(bench, model):
    model.loaded["small:latest"] = 32_768
    model.respond_with(lambda _: text("Read.", tokens=(4096, 5)))
    run = bench.work(bench.create("Check the environment's configuration. " * 400, model=MODEL))
    assert (run.output, len(model.requests)) == ("Read.", 1)


@pytest.mark.parametrize("window", [-1, None, "wide", [1]])
def test_a_window_that_makes_no_sense_loses_no_reply(bench, model, window):
    model.loaded["small:latest"] = window
    model.respond_with(lambda _: text("Read."))
    assert (bench.work(bench.create(model=MODEL)).output, len(model.requests)) == ("Read.", 1)


@pytest.mark.parametrize(
    ("shown", "status"), [("", "succeeded"), ("Think on. " * 3000, "failed")], ids=["hidden", "shown"]
)
def test_another_models_reasoning_takes_room_in_a_fallback_only_if_it_was_shown(bench, model, shown, status):
    model.loaded["small:latest"] = 6000

    def respond(request):
        if request.body["model"] == "Small":
            return text("Read.", tokens=(2100, 5))
        return error(404) if request.turn else terminal("echo hi", thinking=shown, tokens=(2000, 9000))

    model.respond_with(respond)
    run = bench.work(bench.create(model="openai-chat:large", fallback_models=[MODEL], trusted=True))
    assert (run.status, "outgrew" in (run.reason or "")) == (status, bool(shown))
