"""An agent gets past a person's pause only with an approval."""

import pytest

from tareas.operations.approvals import approvals
from tareas.operations.context import Actor
from tests.support.model_server import call, text

on_sqlite = pytest.mark.parametrize("database", ["sqlite"])
SCRIPT = {"model": "script", "trusted": True}


def act(site, action, task, **more):
    return site.scheduler.call({"action": action, "id": task.id, **more})


def paused(site, **options):
    return site.scheduler.pause(site.create(**SCRIPT | options))


def assert_stopped(site, task):
    before = site.scheduler.runs(task)
    for action in ("resume", "run"):
        assert "A person has been asked" in act(site, action, task)["error"]
    assert (site.scheduler.get(task).status, site.scheduler.runs(task)) == ("paused", before)


def test_its_attempts_become_one_request_each(bench):
    task = paused(bench)
    for _ in range(2):
        assert act(bench, "pause", task)["ok"]
        assert_stopped(bench, task)
    asked = {approval.kind: approval for approval in bench.scheduler.approvals()}
    assert (sorted(asked), bench.titles()) == (["resume", "run"], ["task: approval needed"] * 2)

    bench.scheduler.approve(asked["run"].id)
    [run] = bench.scheduler.runs()
    assert (bench.resume(run).status, bench.scheduler.get(task).status) == ("succeeded", "paused")
    bench.scheduler.deny(asked["resume"].id)
    assert_stopped(bench, task)
    again = next(approval for approval in bench.scheduler.approvals() if approval.kind == "resume")
    approvals.approve(bench.ctx.acting_as(Actor("Ana", "web", "approver")), again.id)
    assert (bench.scheduler.get(task).status, bench.scheduler.approvals()) == ("active", [])


@on_sqlite
def test_an_input_is_shown_and_carries_no_trust(bench):
    act(bench, "run", paused(bench), input="one\ntwo")
    [approval] = bench.scheduler.approvals()
    assert approval.command.startswith('input = "one\\ntwo"\n')
    bench.scheduler.approve(approval.id)
    run = bench.transcript(bench.scheduler.runs()[0])
    assert (run.input, run.lost_trust) == ("one\ntwo", True)


@on_sqlite
def test_an_agent_ends_its_own_pause_until_a_person_pauses_too(bench):
    task = bench.create(**SCRIPT)
    assert all(act(bench, action, task)["ok"] for action in ("pause", "resume", "pause", "run"))
    bench.scheduler.pause(task)
    assert bench.scheduler.runs()[0].status == "skipped"
    assert_stopped(bench, task)
    assert bench.scheduler.resume(task).next_run_at == task.next_run_at


@on_sqlite
def test_a_task_that_does_nothing_unasked_is_open_to_agents(bench):
    assert act(bench, "resume", paused(bench, trusted=False))["task"]["status"] == "active"
    assert_stopped(bench, paused(bench, trusted=False, allow=["date"]))
    first = paused(bench, trusted=False, name="first")
    bench.create(after="first", **SCRIPT)
    assert_stopped(bench, first)


@on_sqlite
def test_an_edit_withdraws_the_requests_and_leaves_the_pause(bench):
    assert_stopped(bench, task := paused(bench))
    assert act(bench, "edit", task, trusted=False)["ok"]
    assert bench.scheduler.approvals() == []
    assert_stopped(bench, task)


@on_sqlite
def test_a_request_for_trust_stays_beside_them(bench):
    task = paused(bench)
    act(bench, "edit", task, prompt="Other", trusted=True)
    assert_stopped(bench, task)
    bench.scheduler.approve(next(a.id for a in bench.scheduler.approvals() if a.kind == "trust"))
    assert (bench.scheduler.get(task).trusted, bench.scheduler.get(task).status) == (True, "paused")


@on_sqlite
def test_failures_and_an_import_pause_as_a_person_does(bench, tmp_path):
    bench.work(failing := bench.create("$ false", pause_after_failures=1, **SCRIPT))
    assert_stopped(bench, failing)
    (file := tmp_path / "crontab").write_text("0 9 * * * date\n")
    assert_stopped(bench, *bench.scheduler.import_tasks("crontab", file, trusted=True).added)


@on_sqlite
def test_a_paused_follower_is_not_run_through_its_first_task(bench):
    first = bench.create(name="first", **SCRIPT)
    follower = paused(bench, after="first")
    act(bench, "run", first)
    bench.resume(*bench.scheduler.runs(first))
    assert [run.status for run in bench.scheduler.runs(follower)] == ["skipped"]


@on_sqlite
def test_a_run_cannot_resume_its_task_by_tool_or_by_command(bench, model):
    task = bench.scheduler.pause(bench.create(trusted=True, tools=["scheduler"]))
    model.respond_with(
        lambda r: text("Asked") if r.turn else call("scheduler", {"action": "resume", "id": task.id})
    )
    run = bench.work(task)
    done = bench.cli("resume", task.id, env={"TAREAS_RUN_ID": run.id, "TAREAS_TASK_ID": task.id})
    assert done.returncode and bench.scheduler.get(task).status == "paused"
    [approval] = bench.scheduler.approvals()
    assert run.id[:8] in approval.why and "is resumed" in bench.cli("approve", approval.id).stdout
