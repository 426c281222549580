"""A success that is in doubt holds only once the agent, asked outright, stands by it."""

import threading

import pytest

from tests.support.model_server import call, error, terminal, text

pytestmark = pytest.mark.parametrize("database", ["sqlite"])

CLAIM = "Done. I backed up the database."
NOTHING_RUN = "Nothing was run by the agent."
DONE, FAILED = call("finish", {"outcome": "done"}), call("finish", {"outcome": "failed"})


@pytest.fixture(autouse=True)
def scripted_answers(model):
    model.confirms = False


def decided(bench, run, *decisions):
    for decide in decisions:
        decide(run.approvals[-1].id)
        run = bench.resume(run)
    return run


@pytest.mark.parametrize(
    "claim",
    [
        text(CLAIM),
        call("finish", {"outcome": "done", "message": CLAIM}),
        call("finish", {"outcome": "nothing_to_report", "message": CLAIM}),
    ],
)
@pytest.mark.parametrize(
    "answer",
    [FAILED, *map(text, ["Failed.", "", '{"command": "./backup"}', "Sorry, I'm unable to read files."])],
)
def test_a_claim_with_no_call_fails_unless_it_is_upheld(bench, model, claim, answer):
    model.replies(claim, answer)
    task = bench.create(trusted=True)
    follower = bench.create(name="next", schedule="manual", after="task", model="script")
    run = bench.work(task)
    assert (run.status, run.output, bench.scheduler.runs(follower.id)) == ("failed", CLAIM, [])
    assert "you ran nothing" in model.requests[1].remarks[0]


@pytest.mark.parametrize("answer", [DONE, text("Water the plants!")])
def test_a_reminder_succeeds_and_says_that_nothing_was_run(bench, model, answer):
    model.replies(text("Water the plants."), answer)
    run = bench.work(bench.create())
    assert (run.status, run.reason, run.output) == ("succeeded", NOTHING_RUN, "Water the plants.")
    assert bench.notices() == [("task", f"{NOTHING_RUN}\n\nWater the plants.")]
    assert f"{NOTHING_RUN} Water" in bench.cli("runs").stdout


def test_an_agent_that_is_asked_may_do_the_work_after_all(bench, model, marker):
    model.replies(text(CLAIM), terminal(f"echo ran >> {marker}"), text("Now it is done."))
    run = decided(bench, bench.work(bench.create()), bench.scheduler.approve)
    assert (run.status, run.reason, run.output) == ("succeeded", None, "Now it is done.")
    assert (marker.read_text(), len(model.requests)) == ("ran\n", 3)


@pytest.mark.parametrize(
    ("options", "given", "calls"),
    [
        ({}, "Some text", 1),
        ({"precheck": "echo 93 full"}, None, 1),
        ({"verify": "true"}, None, 1),
        ({"precheck": "true"}, None, 2),
    ],
)
def test_it_is_not_asked_if_it_had_text_to_work_from_or_verify_decides(bench, model, options, given, calls):
    model.replies(text("A summary."), DONE)
    run = bench.resume(bench.scheduler.run(bench.create(trusted=True, **options).id, input=given))
    assert (run.status, run.reason, len(model.requests)) == ("succeeded", NOTHING_RUN, calls)


@pytest.mark.parametrize(
    ("options", "answer", "cause"),
    [
        ({}, error(400), "refused the request"),
        ({}, text("No", finish="content_filter"), "refused to answer"),
        ({"max_steps": 1}, DONE, "max_steps"),
        ({"max_tokens": 15}, DONE, "max_tokens"),
        ({"max_daily_tokens": 15}, DONE, "max_daily_tokens"),
    ],
)
def test_a_question_that_cannot_be_asked_fails_the_run(bench, model, options, answer, cause):
    model.replies(text(CLAIM), answer)
    run = bench.work(bench.create(**options))
    assert (run.status, run.output) == ("failed", CLAIM)
    assert cause in run.reason and "could not be asked" in run.reason


def test_so_does_one_that_is_not_answered_in_time(bench, model):
    model.replies(text(CLAIM), text("Late", hold=(release := threading.Event())))
    run = bench.work(bench.create(timeout="3s"))
    release.set()
    assert (run.status, "timeout of 3s" in run.reason) == ("failed", True)


def test_a_doubtful_answer_to_the_last_call_fails(bench, model):
    model.replies(terminal("cp absent copy"), call("finish", {"outcome": "done", "message": CLAIM}))
    run = bench.work(bench.create(trusted=True, max_steps=2))
    assert (run.status, run.output) == ("failed", CLAIM)


def test_the_question_waits_out_an_outage(bench, model):
    model.replies(text(CLAIM), error(503), FAILED)
    run = bench.work(bench.create())
    assert run.status == "queued"
    bench.sql("UPDATE runs SET ready_at = created_at")
    run = bench.resume(run)
    assert (run.status, run.output, run.tokens) == ("failed", CLAIM, 30)


def test_a_run_whose_last_command_was_denied_fails_even_after_one_that_ran(bench, model):
    model.replies(terminal("ls"), terminal("./backup"), text(CLAIM), DONE)
    run = decided(bench, bench.work(bench.create()), bench.scheduler.approve, bench.scheduler.deny)
    assert (run.status, len(model.requests)) == ("failed", 3)
    assert "Its last command was denied: ./backup" in run.reason


@pytest.mark.parametrize("look", ["ls", "pwd && ls -la | head", "echo backed up"])
def test_a_command_that_only_reads_does_not_make_up_for_a_denied_one(bench, model, look):
    model.replies(terminal("./backup"), terminal(look), text(CLAIM), DONE)
    run = decided(bench, bench.work(bench.create()), bench.scheduler.deny, bench.scheduler.approve)
    assert (run.status, len(model.requests)) == ("failed", 3)
    assert "was denied: ./backup" in run.reason


@pytest.mark.parametrize(("denied", "other"), [("./backup", "touch backup.tar"), ("ls /root", "ls")])
@pytest.mark.parametrize(("answer", "status"), [(DONE, "succeeded"), (text(CLAIM), "failed")])
def test_an_agent_that_found_another_way_after_a_denial_is_asked(bench, model, denied, other, answer, status):
    model.replies(terminal(denied), terminal(other), text(CLAIM), answer)
    run = decided(bench, bench.work(bench.create()), bench.scheduler.deny, bench.scheduler.approve)
    assert (run.status, len(model.requests)) == (status, 4)


@pytest.mark.parametrize(("first", "told"), [(text(CLAIM), True), (terminal("true"), False)])
def test_a_followers_agent_is_told_that_nothing_was_run_and_its_input_stays_whole(bench, model, first, told):
    model.replies(first, text(CLAIM))
    task = bench.create(trusted=True)
    follower = bench.create(name="next", schedule="manual", after="task")
    bench.work(task)
    [started] = bench.scheduler.runs(follower.id)
    assert bench.transcript(started).input == CLAIM
    model.replies(text("Noted."))
    assert bench.resume(started).status == "succeeded"
    assert ("this input ran nothing" in str(model.requests[-1].body)) == told
