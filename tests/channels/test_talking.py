"""Replies to results, and messages for the scheduling agent."""

import json

import pytest

from tareas.text.times import moment
from tests.support.model_server import call, terminal, text


def test_a_reply_continues_the_conversation_in_its_thread_once(chat, model):
    bench = chat.bench
    model.replies(terminal("echo Tuesday | tee day"), text("It is on Tuesday."))
    first = bench.work(task := bench.create("Find the day", trusted=True))
    [result] = chat.sent()
    model.replies(terminal("cat day"), text("The file says so."))
    asked = chat.say("why Tuesday?", reply_to=result)
    run = chat.queued()
    chat.server.repeat_last_update()
    assert "may not reply" in chat.told("And me?", "viewer", reply_to=result)
    run = bench.resume(run)
    assert (run.reply_to, run.sender, run.steps[1].output) == (first.id, "The admin", "Tuesday\n")
    for part in ("Find the day", "tee day", "It is on Tuesday.", "why Tuesday?"):
        assert part in model.requests[-1].prompt
    answer = chat.sent()[-1]
    assert ("The file says so." in answer.text, answer.reply_to in (asked, result.id)) == (True, True)
    assert len(bench.scheduler.runs(task)) == 2


@pytest.mark.parametrize("kind", ["telegram"])
def test_an_approvers_reply_is_untrusted_and_cannot_edit_through_the_agent(chat, model):
    model.replies(text("Fine."))
    chat.bench.work(task := chat.bench.create(trusted=True, tools=["scheduler"]))
    model.replies(call("scheduler", {"action": "delete", "id": task.id}), terminal("ls"))
    asked = chat.say("Tidy up", "approver", reply_to=chat.sent()[0])
    assert chat.bench.resume(chat.queued()).status == "waiting"
    assert "may not create, edit or delete" in model.requests[-1].results[0]
    assert (chat.sent()[-1].reply_to, "Approve" in chat.sent()[-1].buttons) == (asked, True)


def test_an_admin_asks_for_a_reminder_which_arrives_in_that_chat(chat, model):
    bench, private = chat.bench, {"telegram": 11, "slack": "D00000001"}[chat.kind]
    assert chat.told("hola", "stranger") == f"Your id is {chat.ids['stranger']}."
    assert "may not talk" in chat.told("Delete everything", "approver")
    reminder = {"name": "Basura", "schedule": "en 30 minutos", "prompt": "Sacar la basura", "model": "script"}
    model.replies(
        call("scheduler", {"action": "list"}),
        call("scheduler", {"action": "create", **reminder}),
        text("Hecho."),
    )
    chat.say("Recuérdame en 30 minutos sacar la basura", chat=private)
    assert bench.resume(chat.queued()).status == "succeeded"
    assert model.requests[0].tools == ["scheduler", "finish"]
    assert json.loads(model.requests[1].results[0])["tasks"] == []
    [task] = bench.scheduler.list()
    assert (task.source, len(bench.sql("SELECT 1 FROM scheduled_tasks"))) == ("agent", 1)
    confirmation = chat.sent()[-1]
    assert (confirmation.chat, moment(task.next_run_at, "Europe/Madrid") in confirmation.text) == (
        private,
        True,
    )

    bench.resume(*bench.fire(task.next_run_at))
    reminded = chat.sent()[-1]
    assert (reminded.chat, "Sacar la basura" in reminded.text) == (private, True)
    model.replies(text("De nada."))
    chat.say("Gracias", chat=private, reply_to=confirmation)
    bench.resume(chat.queued())
    assert "Recuérdame" in model.requests[-1].prompt
    chat.say("Otra vez en 10 minutos", chat=private, reply_to=reminded)
    bench.resume(chat.queued())
    assert model.requests[-1].tools == ["scheduler", "finish"]
    assert "Sacar la basura" in model.requests[-1].prompt
