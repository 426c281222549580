from dataclasses import replace
from datetime import timedelta

import pytest

from tareas import ConflictError, InputError
from tareas.operations.context import Actor
from tareas.operations.runs import replies
from tests.support.model_server import call, terminal, text
from tests.support.site import now

QUESTION = call("ask", {"question": "Shall I push?", "choices": ["Yes", "No"]})


def test_a_question_parks_even_a_trusted_one_shot_and_only_an_answer_resumes_it(bench, model, marker):
    model.replies(
        replace(QUESTION, calls=(*QUESTION.calls, *terminal(f"touch {marker}").calls)),
        terminal("true"),
        text("ok"),
    )
    task = bench.create(tools=["ask"], trusted=True, schedule="in 1h")
    run = bench.resume(*bench.fire(task.next_run_at))
    [question] = run.approvals
    assert (run.status, question.kind, question.choices) == ("waiting", "question", ("Yes", "No"))
    assert "tareas answer" in bench.notices()[0][1]
    with pytest.raises(ConflictError, match="is a question"):
        bench.scheduler.approve(question)
    with pytest.raises(InputError, match="is empty"):
        bench.scheduler.answer(question, " ")
    bench.scheduler.answer(question, "No")
    with pytest.raises(ConflictError, match="already answered"):
        bench.scheduler.answer(question, "Yes")
    assert (bench.resume(run).status, marker.exists(), bench.scheduler.list()) == ("succeeded", False, [])


def test_an_answer_is_no_approval_and_the_rest_of_a_run_is_no_answer(bench, model):
    model.replies(terminal("ls"), QUESTION)
    run = bench.work(bench.create(tools=["ask"]))
    with pytest.raises(ConflictError, match="no question"):
        bench.scheduler.answer(run.approvals[0], "Yes")
    bench.scheduler.approve(run.approvals[0], rest_of_run=True)
    assert bench.resume(run).status == "waiting"


def test_a_question_reminds_and_expires(bench, model):
    model.replies(QUESTION)
    run, past = bench.work(bench.create(tools=["ask"])), now() - timedelta(seconds=1)
    for change in ("alarm_at = :past", "alarm_at = :past, expires_at = :past"):
        bench.sql(f"UPDATE approvals SET {change}", past=past)
        bench.check_deadlines()
    assert bench.titles() == ["task: question", "task: question expires soon", "task: question expired"]
    assert "nobody answered" in bench.transcript(run).reason


def test_a_reply_spends_the_tasks_budget_and_leaves_its_memory_and_alerts_alone(bench, model):
    model.replies(text("Disk at 91%"))
    first = bench.work(
        task := bench.create(trusted=True, precheck="true", verify="false", pause_after_failures=2)
    )
    state = "SELECT failures, alerted_at, last_result, note, last_success_at, status FROM scheduled_tasks"
    before = bench.sql(state)
    for answer, status in ((text("Logs"), "succeeded"), (call("finish", {"outcome": "failed"}), "failed")):
        model.replies(answer)
        run = bench.resume(bench.scheduler.reply(first, "Why?"))
        assert (run.status, [step.kind for step in run.steps], bench.sql(state)) == (
            status,
            ["reply"],
            before,
        )
    assert bench.titles() == ["task: failed", "task: reply", "task: reply failed"]
    bench.scheduler.edit(task, max_daily_tokens=run.tokens * 3)
    assert bench.resume(bench.scheduler.reply(first, "Why?")).status == "skipped"


def test_a_reply_keeps_the_folder_and_gains_no_trust_from_a_later_edit(bench, model, tmp_path):
    model.replies(text("Done"))
    first = bench.work(task := bench.create(workdir=str(tmp_path)))
    bench.scheduler.edit(task, trusted=True, workdir="/")
    model.replies(terminal("pwd"))
    assert bench.resume(bench.scheduler.reply(first, "Go on")).approvals[0].workdir == str(tmp_path)


def test_an_admin_can_reply_to_a_one_shot_that_is_gone(bench, model):
    model.replies(terminal("echo kept > note"), text("Done"))
    once = bench.resume(
        *bench.fire(bench.create(schedule="in 1h", trusted=True, allow=["cat *"]).next_run_at)
    )
    with pytest.raises(ConflictError, match="only an admin"):
        replies.reply(bench.ctx.acting_as(Actor("Approver", "web", "approver")), once.id, "Why?")
    model.replies(terminal("cat note"), text("Because"))
    run = bench.resume(bench.scheduler.reply(once, "Why?"))
    assert (run.status, bench.scheduler.list()) == ("waiting", [])
    bench.scheduler.approve(run.approvals[0])
    assert (bench.resume(run).steps[1].output, bench.sql("SELECT 1 FROM scheduled_tasks")) == ("kept\n", [])


def test_a_reply_delays_a_slot_without_costing_it_and_hears_of_a_deletion(bench, model):
    model.replies(text("Done"))
    bench.scheduler.reply(bench.work(task := bench.create()), "Why?")
    [slot] = bench.fire(task.next_run_at)
    assert (slot.status, slot.reason.startswith("Waiting behind")) == ("queued", True)
    bench.scheduler.delete(task)
    assert bench.notices()[-1] == ("task: reply cancelled", "The task was deleted.")


def test_nobody_is_asked_about_a_command_that_follows_a_question(bench, model):
    model.replies(replace(QUESTION, calls=(*terminal("ls").calls, *QUESTION.calls, *terminal("pwd").calls)))
    assert [approval.command for approval in bench.work(bench.create(tools=["ask"])).approvals] == ["ls"]


def test_what_cannot_be_replied_to_says_why(bench):
    script = bench.work(bench.create(model="script"))
    queued = bench.scheduler.run(bench.create(name="b"))
    for run, cause in ((script, "is a script"), (queued, "still queued")):
        with pytest.raises(ConflictError, match=cause):
            bench.scheduler.reply(run, "Why?")


@pytest.mark.parametrize("database", ["sqlite"])
def test_an_agent_cannot_silence_a_persons_task_and_its_changes_are_told(bench):
    guards = {"verify": "true", "pause_after_failures": 3, "expect_success_every": "1d"}
    task = bench.create(**guards)

    def does(action, **fields):
        return bench.scheduler.call({"action": action, "id": task.id, **fields})

    weaker = {
        "notify": "[]",
        "notify_on": "failure",
        "verify": ":",
        "pause_after_failures": 9,
        "expect_success_every": "9d",
    }
    for name, value in weaker.items():
        assert f"may not weaken {name}" in does("edit", **{name: value})["error"]
    assert all(
        done["ok"] for done in (does("edit", expect_success_every="1h"), does("pause"), does("delete"))
    )
    assert bench.titles() == [f"task: {action} by an agent" for action in ("edited", "paused", "deleted")]


@pytest.mark.parametrize("database", ["sqlite"])
def test_an_agent_may_make_a_reminder_but_not_a_script(bench):
    new = {"action": "create", "name": "a", "schedule": "daily", "model": "script", "prompt": "Call home"}
    for command in ({"prompt": "Hello\n$ ls"}, {"precheck": "ls"}):
        assert not bench.scheduler.call(new | command)["ok"]
    made = bench.scheduler.call(new)
    assert not bench.scheduler.call({"action": "edit", "id": made["id"], "prompt": "$ ls"})["ok"]
    assert bench.scheduler.call({"action": "pause", "id": made["id"]})["ok"]
    assert bench.titles() == []
