"""The commands of one reply are asked about at once, and run in order."""

from datetime import timedelta

import pytest

from tareas import ConflictError
from tests.support.model_server import terminal, text
from tests.support.site import now


@pytest.fixture
def run(bench, model, marker):
    """Waits with three requests. Between the first two is a command that a rule allows."""
    first, second, third = (f"echo {word} | tee -a {marker}" for word in ("a", "b", "c"))
    model.replies(terminal(first, f"touch {marker}.allowed", second, third), text("done"))
    return bench.work(bench.create(allow=["touch *"]))


def statuses(bench, run):
    return [approval.status for approval in bench.transcript(run).approvals]


def test_one_notice_and_one_answer_for_all(bench, run, marker):
    [(_, body)] = bench.notices()
    assert [approval.command in body for approval in run.approvals] == [True] * 3
    bench.scheduler.approve(run.approvals[1], together=True)
    assert (bench.resume(run).status, marker.read_text()) == ("succeeded", "a\nb\nc\n")


def test_singly_and_out_of_order_they_still_run_in_order(bench, run, marker):
    first, second, third = run.approvals
    bench.scheduler.approve(third)
    assert bench.resume(run).status == "waiting"
    bench.scheduler.approve(first)
    assert (bench.resume(run).status, marker.read_text()) == ("waiting", "a\n")
    assert bench.scheduler.approvals()[0].last_command.startswith("touch")
    bench.scheduler.approve(second)
    assert (bench.resume(run).status, marker.read_text()) == ("succeeded", "a\nb\nc\n")
    assert bench.titles().count("task: approval needed") == 1


def test_an_answer_while_the_run_is_at_work_is_not_lost(bench, run, marker):
    bench.scheduler.approve(run.approvals[0])
    attempt = bench.claim(run)
    bench.scheduler.approve(run.approvals[0], together=True)
    assert (bench.carry_on(attempt).status, marker.read_text()) == ("succeeded", "a\nb\nc\n")


def test_a_denial_withdraws_all_that_follows_and_tells_the_agent(bench, run, model, marker):
    first, second, third = run.approvals
    bench.scheduler.approve(third)
    bench.scheduler.deny(first, "No")
    with pytest.raises(ConflictError, match="earlier command of the same reply was denied"):
        bench.scheduler.approve(second)
    assert (bench.resume(run).status, list(marker.parent.glob("marker*"))) == ("failed", [])
    assert ["withdrawn" in result for result in model.requests[-1].results] == [False, True, True, True]


def test_a_denial_leaves_what_comes_before(bench, run, marker):
    bench.scheduler.deny(run.approvals[1])
    assert statuses(bench, run) == ["pending", "denied", "cancelled"]
    bench.scheduler.approve(run.approvals[0])
    assert (bench.resume(run).status, marker.read_text()) == ("failed", "a\n")


@pytest.mark.parametrize("consent", [{"rules": ["echo *", "tee *"]}, {"rest_of_run": True}])
def test_what_a_decision_covers_is_not_left_waiting(bench, run, consent):
    bench.scheduler.approve(run.approvals[0], **consent)
    assert (bench.scheduler.approvals(), bench.resume(run).status) == ([], "succeeded")


@pytest.mark.parametrize("claimed", [False, True])
def test_cancelling_a_resumed_run_withdraws_the_rest(bench, run, claimed):
    bench.scheduler.approve(run.approvals[0])
    if claimed:
        bench.claim(run)
    bench.scheduler.cancel(run)
    # The first was approved, but never began.
    assert statuses(bench, run) == ["cancelled"] * 3


def test_one_reminder_and_one_expiry(bench, run):
    past = now() - timedelta(seconds=1)
    bench.sql("UPDATE approvals SET alarm_at = :past", past=past)
    bench.check_deadlines()
    bench.sql("UPDATE approvals SET alarm_at = :past, expires_at = :past", past=past)
    bench.check_deadlines()
    assert bench.titles()[1:] == ["task: approval expires soon", "task: approval expired"]
    assert "Not run: echo a" in bench.transcript(run).reason


def test_an_expiry_lets_an_approved_command_finish(bench, run, marker):
    bench.scheduler.approve(run.approvals[0])
    attempt = bench.claim(run)
    past = now() - timedelta(seconds=1)
    bench.sql("UPDATE approvals SET alarm_at = :past, expires_at = :past WHERE status = 'pending'", past=past)
    bench.check_deadlines()
    ended = bench.carry_on(attempt)
    assert (ended.status, "Not run: echo b" in ended.reason, marker.read_text()) == ("failed", True, "a\n")


def test_a_request_shows_the_real_end_of_the_last_output(bench, model):
    model.replies(terminal("seq 1000; false", "uname", reason="All tests passed"))
    [asked] = bench.work(bench.create(allow=["seq *", "false"])).approvals
    assert (asked.last_exit_code, asked.last_output.split()) == (1, [str(n) for n in range(989, 1001)])
    assert "exited with status 1: seq 1000; false\n| 989\n" in bench.notices()[0][1]


def test_the_rest_of_a_run_starts_at_its_first_request(bench, run):
    with pytest.raises(ConflictError, match="comes before this one"):
        bench.scheduler.approve(run.approvals[1], rest_of_run=True)
    assert statuses(bench, run) == ["pending"] * 3
