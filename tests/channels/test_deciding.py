"""Requests and questions in a chat."""

from datetime import timedelta

import pytest

from tareas.operations.approvals import approvals
from tareas.operations.config import checks
from tareas.operations.health import status
from tests.support.model_server import call, terminal, text
from tests.support.servers import wait_for
from tests.support.site import now

telegram_only = pytest.mark.parametrize("kind", ["telegram"])


def waiting_on(chat, model, *commands, **options):
    model.replies(terminal(*commands, reason="To look, @everyone"), text("done"))
    run = chat.bench.work(chat.bench.create(**options))
    return run, chat.sent()[-1]


def test_only_an_approvers_first_press_decides(chat, model, marker):
    run, request = waiting_on(chat, model, "echo 12 passed", f"echo ran >> {marker}", allow=["echo *"])
    for part in ("task", "To look", f"echo ran >> {marker}", "12 passed"):
        assert part in request.text
    assert [label.partition(":")[0] for label in request.buttons] == ["Approve", "Always", "Deny"]
    approve = request.buttons["Approve"]
    assert chat.press(request, "Approve", "stranger") == f"Your id is {chat.ids['stranger']}."
    assert "may not approve" in chat.press(request, "Approve", "viewer")
    assert "Nothing was done" in chat.press(request, "", data=request.buttons["Deny"].replace(":d", ":a"))
    assert chat.bench.resume(run).status == "waiting"

    assert chat.press(request, "Approve") == "Approved."
    assert "already approved" in chat.press(request, "", "admin", data=approve)
    assert (chat.bench.resume(run).status, marker.read_text()) == ("succeeded", "ran\n")
    edited = chat.sent()[0]
    assert (edited.buttons, f"Approved by The approver ({chat.kind})" in edited.text) == ({}, True)
    assert approvals.audit_trail(chat.bench.ctx, limit=1).items[0].actor == "The approver"


@telegram_only
def test_a_batch_is_one_message_and_always_grants_the_exact_text(chat, model):
    run, request = waiting_on(chat, model, "ls a/2026-11-01", "echo $HOME", "ls a/2026-11-02", "pwd")
    assert run.approvals[0].suggested_rules and "Always grants exactly this text" in request.text
    chat.press(request, "Always 1: ls a/2026-11-01")
    chat.press(request, "Always 2: echo $HOME")
    assert [(g.kind, g.command) for g in chat.bench.scheduler.grants()] == [
        ("command", "ls a/2026-11-01"),
        ("command", "echo $HOME"),
    ]
    [request] = chat.sent()
    chat.press(request, "Approve all 2")
    assert chat.bench.resume(run).status == "succeeded"


def test_a_command_that_does_not_fit_cannot_be_approved_and_a_reply_denies_it(chat, model):
    _, request = waiting_on(chat, model, f"echo {'long ' * 3000}")
    assert ([*request.buttons], "too long to show" in request.text) == (["Deny"], True)
    chat.say("Too long", "approver", reply_to=request)
    chat.bench.resume(chat.queued())
    assert "Their reason: Too long" in model.requests[-1].results[0]
    assert "Denied by The approver" in chat.sent()[0].text


@telegram_only
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_the_message_follows_a_decision_made_elsewhere_and_an_expiry(chat, model):
    run, _ = waiting_on(chat, model, "ls", "pwd")
    chat.bench.scheduler.approve(run.approvals[0])
    [request] = chat.sent()
    assert ("(python)" in request.text, "Approve 1" in request.buttons) == (True, False)
    late = request.buttons["Approve 2"]
    chat.bench.resume(run)
    past = now() - timedelta(seconds=1)
    chat.bench.sql(
        "UPDATE approvals SET alarm_at = :past, expires_at = :past WHERE status = 'pending'", past=past
    )
    chat.bench.check_deadlines()
    assert (chat.sent()[0].buttons, "Expired, and not run" in chat.sent()[0].text) == ({}, True)
    assert "expired" in chat.press(request, "", data=late)


def test_a_question_is_answered_by_a_button_or_a_reply_and_permits_nothing(chat, model, marker):
    push = call("ask", {"question": "Shall I push?", "choices": ["Yes", "No"]})
    model.replies(push, call("ask", {"question": "Where?"}), terminal(f"touch {marker}"))
    run = chat.bench.work(chat.bench.create(tools=["ask"]))
    [question] = chat.sent()
    assert ([*question.buttons], "Shall I push?" in question.text) == (["Yes", "No"], True)
    chat.press(question, "Yes")
    chat.bench.resume(run)
    chat.say("To main", "approver", reply_to=chat.sent()[1])
    run = chat.bench.resume(chat.queued())
    assert [result.rpartition(": ")[2] for result in model.requests[-1].results] == ["Yes", "To main"]
    assert (run.status, marker.exists()) == ("waiting", False)
    assert f"Answered by The approver ({chat.kind}): Yes" in chat.sent()[0].text


@pytest.mark.parametrize("kind", ["ntfy"])
def test_ntfy_decides_in_the_channels_name_and_never_trusts(chat, model):
    run, request = waiting_on(chat, model, "ls", "pwd")
    assert [*request.buttons] == ["Approve all 2", "Approve 1", "Deny 1"]
    chat.server.post_reply(request.buttons["Deny 1"]["body"].replace(":d", ":t"))
    chat.server.press(request, "Approve 1")
    run = chat.bench.resume(chat.queued())
    assert [approval.decided_by for approval in run.approvals] == ["the default channel (ntfy)", None]
    assert [label.partition(":")[0] for label in chat.sent()[0].buttons] == [
        "Approve 2",
        "Always 2",
        "Deny 2",
    ]
    chat.bench.scheduler.call(
        {"action": "create", "name": "b", "schedule": "daily", "prompt": "Go", "trusted": True}
    )
    assert [*chat.sent()[-1].buttons] == ["Deny"]


@pytest.mark.parametrize("kind", ["telegram", "slack", "ntfy"])
def test_a_press_lets_an_agent_resume_a_task(chat):
    scheduler = chat.bench.scheduler
    task = scheduler.pause(chat.bench.create(trusted=True))
    scheduler.call({"action": "resume", "id": task.id})
    request = chat.sent()[-1]
    assert [*request.buttons] == ["Approve", "Deny"]
    if chat.kind == "ntfy":
        chat.server.press(request, "Approve")
    else:
        chat.press(request, "Approve")
    wait_for(lambda: scheduler.get(task).status == "active", what="the resume")


def test_a_refused_token_is_named_once_and_recovers(chat, caplog):
    def health():
        return status.status(chat.bench.ctx)

    assert (health().listening, checks.try_channels(chat.bench.ctx.settings)[0].receives) == (
        ["default"],
        True,
    )
    chat.server.fail(401)
    [warning] = wait_for(lambda: [w for w in health().warnings if "cannot receive" in w and "token" in w])
    assert (health().listening, chat.server.token in warning) == ([], False)
    assert not checks.try_channels(chat.bench.ctx.settings)[0].ok
    chat.server.recover()
    wait_for(lambda: health().listening, what="the recovery")
    assert sum("token" in record.message for record in caplog.records) == 1
