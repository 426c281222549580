"""A run's status says what happened, whatever the model's prose says."""

import pytest

from tests.support.model_server import Scripted, call, terminal, text


@pytest.mark.parametrize(
    "name", ["anthropic:claude-test", "openai:gpt-4o", "openai-chat:gpt-4o", "ollama:qwen3"]
)
def test_each_provider_can_park_and_resume(bench, model, name):
    model.replies(terminal("echo 41"), text("It is 41."))
    run = bench.work(bench.create("Count", model=name))
    bench.scheduler.approve(run.approvals[0].id)
    run = bench.resume(run)
    assert (run.status, run.output, run.tokens) == ("succeeded", "It is 41.", 30)
    assert model.requests[1].results[0].endswith("Exit status 0.\n41")
    assert bench.notices()[-1] == ("task", "It is 41.")


def test_the_agent_is_told_where_it_stands(bench, model):
    model.replies(text("Hello"))
    task = bench.create("Greet", name="Morning check-in", schedule="0 9 1 1 *", timezone="Asia/Tokyo")
    bench.resume(*bench.fire(task.next_run_at))
    [request] = model.requests
    assert (request.prompt, request.tools) == ("Greet", ["terminal", "finish", "remember", "read_output"])
    for words in (
        '"Morning check-in"',
        "The local time is",
        "Asia/Tokyo",
        "-01-01 09:00 JST",
        "Nobody is watching",
        'schedule is "0 9 1 1 *"',
        "25 model calls, 500,000 tokens and 1h",
    ):
        assert words in request.instructions


def test_nothing_to_report_is_stored_but_not_sent(bench, model):
    model.replies(call("finish", {"outcome": "nothing_to_report", "message": "Disk at 40%."}))
    run = bench.work(bench.create())
    assert (run.status, run.quiet, run.output, bench.notices()) == ("succeeded", True, "Disk at 40%.", [])


def test_the_agent_can_say_that_it_failed(bench, model):
    model.replies(call("finish", {"outcome": "failed", "message": "The disk is gone."}))
    run = bench.work(bench.create())
    assert (run.status, run.reason) == ("failed", "The agent reported a failure: The disk is gone.")
    assert bench.titles() == ["task: failed"]


@pytest.mark.parametrize("prose", ["FAILED", "nothing_to_report", "[SILENT]"])
def test_prose_holds_no_magic_words(bench, model, prose):
    model.replies(text(prose))
    assert bench.work(bench.create()).status == "succeeded"
    assert bench.notices() == [("task", f"Nothing was run by the agent.\n\n{prose}")]


@pytest.mark.parametrize(
    ("reply", "cause"), [(text(" \n"), "empty answer"), (text("The ba", cut_off=True), "cut")]
)
def test_an_empty_or_cut_answer_is_a_failure(bench, model, reply, cause):
    model.replies(reply)
    run = bench.work(bench.create())
    assert run.status == "failed"
    assert cause in run.reason


def test_a_verdict_given_before_the_results_does_not_count(bench, model):
    hasty = (("terminal", '{"command": "echo full"}'), ("finish", '{"outcome": "nothing_to_report"}'))
    model.replies(Scripted(calls=hasty), text("The disk is full."))
    assert bench.work(bench.create(trusted=True)).output == "The disk is full."


@pytest.mark.parametrize(
    "mistake",
    [call("terminal", "not json"), call("terminal", {"command": 7}), call("browser"), call("finish")],
)
def test_a_malformed_call_goes_back_to_the_model(bench, model, mistake):
    model.replies(mistake, terminal("true"), text("Done."))
    run = bench.work(bench.create(trusted=True))
    assert (run.status, run.steps[1].status) == ("succeeded", "refused")
    assert model.requests[1].results[0].startswith("Not run.")


def test_a_harmless_exit_status_does_not_fail_the_run(bench, model):
    model.replies(terminal("grep absent /dev/null"), text("Not there."))
    assert bench.work(bench.create(trusted=True)).status == "succeeded"
    assert model.requests[1].results == ["Exit status 1."]


def test_verify_overrules_the_model(bench, model):
    model.replies(text("The backup is fine."), text("The backup is fine."))
    task = bench.create(trusted=True, verify="test -e backup || { touch backup; echo missing; exit 3; }")
    run = bench.work(task)
    assert run.status == "failed"
    assert run.reason.startswith("The verify command exited with status 3")
    assert run.output == "missing\n\nThe backup is fine."
    assert bench.work(task).status == "succeeded"


@pytest.mark.parametrize(
    ("status", "outcome", "calls"), [(0, "succeeded", 1), (1, "skipped", 0), (2, "failed", 0)]
)
def test_the_precheck_decides_whether_the_model_is_asked(bench, model, status, outcome, calls):
    model.replies(text("Seen."))
    assert bench.work(bench.create(trusted=True, precheck=f"echo 93 full; exit {status}")).status == outcome
    assert ["93 full" in request.prompt for request in model.requests] == [True] * calls


def test_without_a_model_the_run_fails_and_names_the_setting(bench, model):
    del bench.env["TAREAS_MODEL"]
    bench.configure("")
    run = bench.work(bench.create())
    assert (run.status, run.output, model.requests) == ("failed", None, [])
    assert "TAREAS_MODEL" in run.reason


@pytest.mark.parametrize(
    ("prompt", "status", "output"),
    [
        ("Water the plants", "succeeded", "Water the plants"),
        ("Disk:\r\n$ echo 40%\r\n\r\n costs $ 5", "succeeded", "Disk:\n40%\n\n costs $ 5"),
        ("$ true", "succeeded", None),
        ("Before\n$ echo oops; false | true\n$ echo after", "failed", "Before\noops"),
    ],
)
def test_the_script_model(bench, model, prompt, status, output):
    run = bench.work(bench.create(prompt, model="script", trusted=True))
    assert (run.status, run.output, run.quiet, run.cost) == (status, output, output is None, 0)
    assert model.requests == []
