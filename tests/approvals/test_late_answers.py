"""An answer that comes too late is told the true cause, and what was and was not run."""

from datetime import timedelta

import pytest

from tareas import ConflictError
from tests.support.model_server.replies import terminal, text
from tests.support.site import now
from tests.support.web import serving
from tests.web.pages.visitor import Visitor


def refusal(bench, approval):
    with pytest.raises(ConflictError) as raised:
        bench.scheduler.approve(approval.id)
    return str(raised.value)


def expire(bench):
    past = now() - timedelta(seconds=1)
    bench.sql("UPDATE approvals SET alarm_at = :at, expires_at = :at WHERE status = 'pending'", at=past)


def test_each_request_of_a_removed_one_shot_has_expired_after_its_first_command_ran(bench, model):
    model.replies(terminal("echo a", "echo b", "echo c"))
    task = bench.create(schedule="in 1h")
    [queued] = bench.fire(task.next_run_at)
    first, *late = bench.resume(queued).approvals
    bench.scheduler.approve(first.id)
    bench.resume(queued)
    with serving(bench) as web, web.client(web.token) as client:
        person = Visitor(client)
        page = person.open(f"/login?token={web.token}")
        expire(bench)
        bench.check_deadlines()
        assert bench.scheduler.list() == []
        for approval in late:
            for said in (
                refusal(bench, approval),
                client.post(f"/api/approvals/{approval.id}/deny").json()["error"],
                person.submit(page, approval.id, decision="approve").text,
            ):
                assert "expired" in said and "This was not run. Its run did take 1 other step." in said
                assert "withdrawn" not in said and "Nothing was run" not in said


def test_a_removed_tasks_request_gives_the_cause_that_came_first(bench):
    def one_shot():
        task = bench.create("$ true", model="script", schedule="in 1h")
        return task, bench.resume(bench.fire(task.next_run_at)[0])

    _, run = one_shot()
    bench.scheduler.cancel(run.id)
    assert refusal(bench, run.approvals[0]).endswith("withdrawn: its run was cancelled. Nothing was run.")

    task, run = one_shot()
    bench.scheduler.delete(task.id)
    assert "withdrawn: its task was removed" in refusal(bench, run.approvals[0])

    task, run = one_shot()
    expire(bench)
    bench.scheduler.delete(task.id)
    assert "expired" in refusal(bench, run.approvals[0])


def test_a_request_that_a_rule_overtook_says_that_it_ran(bench, model):
    model.replies(terminal("true", "echo b"), text("done"))
    task = bench.create()
    run = bench.work(task)
    bench.scheduler.edit(task.id, allow=["echo *"])
    bench.scheduler.approve(run.approvals[0].id)
    assert bench.resume(run).status == "succeeded"
    assert "It ran without this approval (allowed by the task" in refusal(bench, run.approvals[1])
