"""People read and change a task's note, also through a reply, and can see all that its model was given."""

from dataclasses import replace

import pytest

from tareas import ConflictError
from tareas.operations.approvals import approvals
from tareas.operations.runs import replies
from tareas.operations.tasks import notes
from tests.support.model_server import call, terminal, text

WISH = "In future, leave out the weather."


@pytest.fixture
def report(bench, model):
    model.respond_with(lambda _: text("Sunny"))
    task = bench.create()
    bench.scheduler.set_note(task, "Seen: 7")
    return bench.work(task)


def test_an_admins_reply_reaches_later_runs(bench, model, report):
    model.replies(call("remember", {"note": f"Seen: 7\n{WISH}"}), text("I will."))
    bench.resume(bench.scheduler.reply(report, WISH))
    assert "Seen: 7" in model.requests[-1].prompt
    [event] = approvals.audit_trail(bench.ctx, limit=1).items
    assert (event.actor, event.changes[0].old) == (bench.ctx.actor.name, "Seen: 7")
    bench.work(bench.scheduler.get(report.task_id))
    assert WISH in model.requests[-1].prompt


def test_an_approvers_reply_does_not_even_through_an_admins_next_one(bench, model, report):
    approver = bench.ctx.acting_as(replace(bench.ctx.actor, role="approver"))
    for who in (approver, bench.ctx):
        model.replies(call("remember", {"note": "planted"}))
        report = bench.resume(replies.reply(who, report.id, WISH))
        assert "remember" not in model.requests[-1].tools
    assert bench.scheduler.note(report.task_id).text == "Seen: 7"


def test_neither_a_run_nor_a_person_overwrites_a_note_unseen(bench, model, report):
    seen = notes.fingerprint(bench.scheduler.note(report.task_id))
    model.replies(call("remember", {"note": "Seen: 8"}))
    attempt = bench.claim(bench.scheduler.run(report.task_id))
    bench.scheduler.set_note(report.task_id, WISH)
    assert bench.carry_on(attempt).status == "succeeded"
    with pytest.raises(ConflictError):
        notes.replace(bench.ctx, report.task_id, "Stale", seen=seen)
    assert bench.scheduler.note(report.task_id).text == WISH


def test_the_full_log_has_what_the_model_was_given_and_whole_outputs(bench, model):
    task = bench.create(trusted=True, max_steps=2)
    bench.scheduler.set_note(task, WISH)
    model.replies(terminal("seq 10000"), text("Done"))
    run = bench.scheduler.log(bench.work(task), full=True)
    given, first = {each.label: each.text for each in run.given}, model.requests[0]
    assert given["Instructions"] == first.instructions
    assert f"{run.prompt}\n\n{given['With the prompt']}" == first.prompt
    assert all(name in given["Tools"] for name in first.tools)
    assert "The output is cut." in given["With the result of call 1"]
    assert "last reply" in given["Remark"]
    assert len(run.steps[1].output.split()) == 10000
