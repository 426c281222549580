"""A trial's commands are real. Nothing else of it lasts, and it borrows nothing that saving would lose."""

from dataclasses import replace
from datetime import timedelta

import pytest

from tareas.errors import ConflictError, ForbiddenError, InputError
from tareas.operations.runs import diffs, inbox, trials
from tests.support.model_server import call, error, text
from tests.support.site import now


def tried(bench, task, **changes):
    return bench.resume(bench.scheduler.trial(task, **changes))


def script(bench, prompt="$ true", **options):
    return bench.create(prompt, **{"model": "script", "trusted": True} | options)


def row(bench, task):
    return bench.sql("SELECT * FROM scheduled_tasks WHERE id = :id", id=task.id)


@pytest.mark.parametrize("outcome", ["done", "failed"])
def test_it_leaves_the_task_its_channels_and_its_followers_alone(bench, model, outcome):
    task = bench.create(pause_after_failures=1, max_runs=1, expect_success_every="1d")
    script(bench, name="next", after="task", after_on="any")
    before = row(bench, task)
    model.replies(call("remember", {"note": "n"}), call("finish", {"outcome": outcome, "message": "Said"}))
    model.respond_with(lambda _: text("Said"))
    run = tried(bench, task, prompt="Another")
    assert (run.status, model.requests[0].prompt) == (
        "failed" if outcome == "failed" else "succeeded",
        "Another",
    )
    assert (row(bench, task), bench.notices(), len(bench.scheduler.runs())) == (before, [], 1)
    assert inbox.results(bench.ctx, limit=5).items == []
    [spent] = bench.sql("SELECT tokens, succeeded + failed FROM days WHERE scope = :id", id=task.id)
    assert tuple(spent) == (run.tokens, 0) and run.tokens
    for again in (bench.scheduler.retry, lambda run: bench.scheduler.reply(run, "More")):
        with pytest.raises(ConflictError, match="trial"):
            again(run)


def test_a_spent_budget_stops_it(bench, model):
    model.respond_with(lambda _: text("Said"))
    task = bench.create(max_daily_tokens=1)
    tried(bench, task)
    assert (tried(bench, task).status, len(model.requests), bench.notices()) == ("skipped", 1, [])


def test_it_uses_up_no_watched_change(bench, tmp_path):
    (page := tmp_path / "page").write_text("one")
    task = script(bench, "News", precheck=f"grep . {page}", only_if_changed=True)
    bench.work(task)
    page.write_text("")
    assert tried(bench, task).status == "skipped"
    page.write_text("one")
    assert bench.work(task).status == "skipped"
    page.write_text("two")
    assert [tried(bench, task).status, bench.work(task).status] == ["succeeded", "succeeded"]


@pytest.mark.parametrize("writes", ["on_success", "review"])
def test_a_view_is_shown_and_not_applied(bench, tmp_path_factory, writes):
    folder = tmp_path_factory.mktemp("work")
    run = tried(bench, script(bench, "$ echo x > seen", workdir=folder, writes=writes))
    diff = diffs.get(bench.ctx, run.id)
    assert (run.status, diff.status, [*folder.iterdir()]) == ("succeeded", "not_applied", [])
    assert "+x" in diff.patch


def test_its_agent_changes_no_task(bench, model):
    task = bench.create(tools=["scheduler"])
    model.replies(call("scheduler", {"action": "delete", "id": task.id}), text("Done"))
    assert "trial" in tried(bench, task).steps[1].output
    assert bench.scheduler.get(task).status == "active"


@pytest.mark.parametrize("schedule", ["manual", "in 2h"])
def test_a_one_shot_keeps_its_one_run(bench, schedule):
    task = script(bench, schedule=schedule, oneshot=True)
    tried(bench, task)
    trial = bench.scheduler.trial(task)
    [real] = bench.fire(task.next_run_at) if task.next_run_at else [bench.scheduler.run(task)]
    too_late = bench.scheduler.trial(task)
    assert [bench.resume(run).status for run in (trial, real, too_late)] == ["succeeded"] * 2 + ["cancelled"]
    assert bench.scheduler.list() == []


def test_a_slot_waits_behind_it_and_a_forgotten_one_soon_gives_way(bench):
    task = script(bench, trusted=False, precheck="echo work", allow=["echo work"])
    trial = tried(bench, task)
    [request] = trial.approvals
    assert request.expires_at - request.created_at == timedelta(minutes=15)
    [slot] = bench.fire(task.next_run_at)
    assert (bench.resume(slot).status, bench.scheduler.get(task).blocked) == ("queued", False)
    bench.sql("UPDATE approvals SET expires_at = :at, alarm_at = :at", at=now())
    bench.check_deadlines()
    assert (bench.notices(), bench.scheduler.get(task).failures) == ([], 0)
    assert bench.resume(slot).status == "waiting"


def test_a_forgotten_one_ends_before_a_slot_is_lost(bench):
    task = script(bench, trusted=False, schedule="every 1m")
    trial, behind = [bench.scheduler.trial(task) for _ in range(2)]
    assert bench.resume(trial).status == "waiting"
    bench.scheduler.edit(task, trusted=True)
    slots = [bench.fire(bench.scheduler.get(task).next_run_at)[0] for _ in range(2)]
    assert [bench.resume(run).status for run in slots] == ["succeeded", "succeeded"]
    assert all("own runs were waiting" in bench.transcript(run).reason for run in (trial, behind))


def test_trying_again_replaces_a_trial_that_waits(bench):
    task = script(bench, trusted=False)
    first, second = tried(bench, task), tried(bench, task)
    assert (bench.transcript(first).status, second.status) == ("cancelled", "waiting")


def test_it_does_not_wait_for_a_model_that_is_down(bench, model):
    model.respond_with(lambda _: error(503))
    run = tried(bench, bench.create())
    for _ in range(4):
        bench.sql("UPDATE runs SET ready_at = :at WHERE status = 'queued'", at=now())
        run = bench.resume(run)
    assert (run.status, "503" in run.reason, bench.notices()) == ("failed", True, [])


def test_a_pause_does_not_stop_it(bench):
    trial = bench.scheduler.trial(task := script(bench))
    bench.scheduler.pause(task)
    assert [bench.resume(trial).status, tried(bench, task).status] == ["succeeded", "succeeded"]
    assert bench.scheduler.get(task).status == "paused"


def test_trust_and_rules_must_hold_with_and_without_the_change(bench):
    def status(changes, **saved):
        return tried(bench, script(bench, **saved), **changes).status

    assert status({"prompt": "$ :"}) == "succeeded"
    assert status({"trusted": False}) == status({"trusted": True}, trusted=False) == "waiting"
    assert status({"prompt": "Hi\n$ true"}, trusted=False, allow=["true"]) == "succeeded"
    assert status({"allow": []}, trusted=False, allow=["true"]) == "waiting"
    assert status({"allow": ["true"]}, trusted=False) == "waiting"


def test_grants_pass_between_it_and_its_task_only_where_saving_would_keep_them(bench):
    task = script(bench, trusted=False)
    first = tried(bench, task, prompt="Other\n$ true")
    bench.scheduler.approve(first.approvals[0], always=True)
    assert [bench.resume(first).status, bench.work(task).status] == ["succeeded", "succeeded"]
    assert tried(bench, task, prompt="Third\n$ true").steps[0].permit == "grant"
    [request] = tried(bench, task, workdir="/").approvals
    with pytest.raises(ConflictError, match="not saved"):
        bench.scheduler.approve(request, always=True)


def test_who_may_try_what(sqlite_site):
    task, ctx = script(sqlite_site), sqlite_site.ctx
    approver, agent = (
        ctx.acting_as(replace(ctx.actor, **who)) for who in ({"role": "approver"}, {"agent": True})
    )
    assert trials.start(approver, task.id, {}, text="words").lost_trust
    for who, changes in ((approver, {"prompt": "$ id"}), (agent, {})):
        with pytest.raises(ForbiddenError):
            trials.start(who, task.id, changes)
    for changes in (
        {"prompt": ""},
        {"secrets": ["UNKNOWN"], "sandbox": True},
        {"colour": "red"},
        {"queue": "x"},
    ):
        with pytest.raises(InputError):
            trials.start(ctx, task.id, changes)


def test_a_task_that_is_not_created_yet_leaves_only_its_trial(bench):
    values = {"name": "New", "schedule": "daily", "prompt": "$ echo hi", "model": "script", "trusted": True}
    assert bench.resume(trials.start_new(bench.ctx, values | {"max_runs": 3})).output == "hi"
    assert (bench.sql("SELECT id FROM scheduled_tasks"), bench.notices()) == ([], [])
