"""An untrusted run does nothing that a person has not approved."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tareas import ConflictError
from tests.support.model_server import terminal, text


def test_a_trusted_task_runs_its_command_unasked(service, model, marker):
    model.replies(terminal(f"echo ran >> {marker}; echo seen"), text("All tidy."))
    run = service.finish(service.create(trusted=True))
    assert (run.status, run.output, run.approvals) == ("succeeded", "All tidy.", [])
    assert marker.read_text() == "ran\n"
    assert model.requests[1].results == ["Exit status 0.\nseen"]
    assert [(step.kind, step.permit) for step in run.steps] == [
        ("reply", None),
        ("command", "trust"),
        ("reply", None),
    ]


def test_a_command_runs_only_after_approval_and_once(service, model, marker):
    model.replies(terminal(f"echo ran >> {marker}", reason="To leave a mark"), text("done"))
    run = service.run_now(task := service.create())
    approval = service.wait_for_approval(run)
    assert (approval.command, approval.reason) == (f"echo ran >> {marker}", "To leave a mark")
    assert service.scheduler.get_run(run.id).status == "waiting"
    assert service.scheduler.get(task.id).blocked
    assert not marker.exists()

    service.scheduler.approve(approval.id)
    assert service.wait_until_finished(run).status == "succeeded"
    assert marker.read_text() == "ran\n"
    assert len(model.requests) == 2
    assert model.requests[0].instructions == model.requests[1].instructions


def test_commands_of_one_reply_are_decided_and_run_in_order(service, model, marker):
    # Sloppy servers give every call the same id, so an approval must not hang on it.
    model.replies(terminal(*(f"echo {n} >> {marker}" for n in "123"), call_id="same"), text("done"))
    run = service.run_now(service.create())
    service.scheduler.approve(service.wait_for_approval(run).id)
    second = service.wait_for_approval(run)
    assert second.command == f"echo 2 >> {marker}"
    service.scheduler.deny(second.id, "Not that one")

    ended = service.wait_until_finished(run)
    assert marker.read_text() == "1\n"
    assert model.requests[1].results[1] == "Denied by a person, and not run. Their reason: Not that one"
    assert ended.status == "failed"
    assert ended.reason.endswith("Denied and not run: 1 step.\nRefused and not run: 1 step.")


def test_an_approval_does_not_cover_the_same_command_again(service, model, marker):
    model.replies(*[terminal(f"echo ran >> {marker}")] * 2)
    run = service.run_now(service.create())
    service.scheduler.approve(service.wait_for_approval(run).id)
    assert service.wait_for_approval(run).step == 2
    assert marker.read_text() == "ran\n"


def test_of_people_deciding_at_once_one_wins_and_the_others_are_told(service, marker):
    run = service.run_now(service.create(f"$ echo ran >> {marker}", model="script"))
    approval = service.wait_for_approval(run)

    def decide(way):
        try:
            return getattr(service.scheduler, way)(approval.id).status
        except ConflictError as error:
            return str(error)

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(decide, ["approve", "deny"] * 3))
    [won] = [answer for answer in answers if answer in ("approved", "denied")]
    assert sum(f"was already {won} by" in answer for answer in answers) == 5
    service.wait_until_finished(run)
    assert marker.exists() == (won == "approved")


def test_deleting_a_task_cancels_its_run_and_approval(service, marker):
    run = service.run_now(task := service.create(f"$ touch {marker}", model="script"))
    approval = service.wait_for_approval(run)
    service.scheduler.delete(task.id)
    with pytest.raises(ConflictError, match="withdrawn"):
        service.scheduler.approve(approval.id)
    assert service.transcript(run).status == "cancelled"
    assert not marker.exists()


def test_cancelling_after_approval_but_before_the_start_runs_nothing(bench, marker):
    run = bench.work(bench.create(f"$ touch {marker}", model="script"))
    bench.scheduler.approve(run.approvals[0].id)
    attempt = bench.claim(run)
    bench.scheduler.cancel(run.id)
    assert bench.carry_on(attempt).status == "cancelled"
    assert not marker.exists()


def test_an_approval_for_other_text_runs_nothing(bench, marker):
    run = bench.work(bench.create("$ true", model="script"))
    bench.scheduler.approve(run.approvals[0].id)
    bench.sql("UPDATE runs SET prompt = :prompt", prompt=f"$ touch {marker}")
    assert "does not cover" in bench.resume(run).reason
    assert not marker.exists()


def test_a_run_is_trusted_only_while_its_copy_and_its_task_both_are(bench, marker):
    task = bench.create(f"$ touch {marker}", model="script", trusted=True, overlap="allow")
    made_while_trusted = bench.scheduler.run(task.id)
    bench.scheduler.edit(task.id, trusted=False)
    assert bench.resume(made_while_trusted).status == "waiting"

    made_while_untrusted = bench.scheduler.run(task.id)
    bench.scheduler.edit(task.id, trusted=True)
    assert bench.resume(made_while_untrusted).status == "waiting"
    assert not marker.exists()


@pytest.mark.parametrize("option", ["precheck", "verify"])
def test_precheck_and_verify_pass_the_same_gate(bench, marker, option):
    task = bench.create("Hello", model="script", **{option: f"echo ran >> {marker}"})
    denied = bench.work(task)
    bench.scheduler.deny(denied.approvals[0].id)
    assert "was denied" in bench.resume(denied).reason
    assert not marker.exists()

    approved = bench.work(task)
    bench.scheduler.approve(approved.approvals[0].id)
    assert bench.resume(approved).status == "succeeded"
    assert marker.read_text() == "ran\n"


@pytest.mark.parametrize("command", ["echo a\0; touch x", "echo «masked»"])
def test_a_command_that_cannot_be_shown_as_it_would_run_is_refused(bench, model, command):
    model.replies(terminal(command), text("done"))
    run = bench.work(bench.create())
    assert (run.steps[1].status, run.approvals) == ("refused", [])
    assert model.requests[1].results[0].startswith("Not run.")
