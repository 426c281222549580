"""A run, a task and the installation each stop at their limit, with the reason and one notice."""

import threading

import psutil
import pytest

from tareas.operations.runs import spending
from tests.support.model_server import terminal, text

# Its runs take one model call, since an answer that a command checks is not put to the agent again.
VERIFIED = {"trusted": True, "verify": "true"}


def test_a_model_that_loops_is_stopped_by_default(bench, model):
    model.respond_with(lambda _: terminal("true"))
    run = bench.work(bench.create(trusted=True))
    assert (run.status, len(model.requests), bench.titles()) == ("failed", 25, ["task: failed"])
    assert "max_steps" in run.reason


@pytest.mark.parametrize("cap", [{"max_steps": 3}, {"max_tokens": 40}])
def test_caps_count_across_resumes(bench, model, cap):
    model.respond_with(lambda _: terminal("true"))
    run = bench.work(bench.create(**cap))
    while run.status == "waiting":
        bench.scheduler.approve(run.approvals[-1].id)
        run = bench.resume(run)
    assert (run.status, len(model.requests), len(run.approvals), run.tokens) == ("failed", 3, 2, 45)
    assert next(iter(cap)) in run.reason


def test_the_timeout_ends_a_command_with_its_children(bench, marker):
    prompt = f"$ sleep 600 & echo $! > {marker}; echo begun; wait"
    run = bench.work(bench.create(prompt, model="script", trusted=True, timeout="3s"))
    assert (run.status, run.output, run.steps[0].status) == ("failed", "begun", "timeout")
    assert "timeout of 3s" in run.reason
    pid = int(marker.read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_the_timeout_ends_a_wait_for_the_model(bench, model):
    model.replies(text("Too late", hold=(release := threading.Event())))
    run = bench.work(bench.create(timeout="1s"))
    release.set()
    assert (run.status, run.reason) == ("failed", "It reached its timeout of 1s.")


def test_the_timeout_counts_work_before_an_approval_but_not_the_wait(bench):
    task = bench.create("$ true", model="script", overlap="allow")
    patient, spent = bench.work(task), bench.work(task)
    bench.sql("UPDATE runs SET started_at = '2020-01-01 00:00:00.000000+00:00'")
    bench.sql("UPDATE runs SET worked_secs = 3600 WHERE id = :id", id=spent.id)
    for run in (patient, spent):
        bench.scheduler.approve(run.approvals[0].id)
    assert bench.resume(patient).status == "succeeded"
    assert bench.resume(spent).reason == "It reached its timeout of 1h."


@pytest.mark.parametrize("budget", [{"max_daily_tokens": 1000}, {"max_daily_cost": 0.0001}])
def test_a_spent_task_budget_skips_runs_with_one_notice(bench, model, budget):
    model.respond_with(lambda _: text("Fine.", tokens=(900, 100)))
    task = bench.create(**budget, **VERIFIED)
    runs = [bench.work(task) for _ in range(3)]
    assert [run.status for run in runs] == ["succeeded", "skipped", "skipped"]
    assert next(iter(budget)) in runs[1].reason
    assert bench.titles() == ["task", "task: daily budget spent"]
    assert bench.work(bench.create(name="other")).status == "succeeded"

    bench.sql("UPDATE days SET day = '2020-01-01'")
    assert bench.work(task).status == "succeeded"


def test_the_installations_budget_stops_every_model_but_script(bench, model):
    bench.configure(bench.config_path.read_text() + "[agent]\nmax_daily_tokens = 20\n")
    model.respond_with(lambda _: terminal("true"))
    cut_short = bench.work(bench.create(trusted=True))
    assert (cut_short.status, len(model.requests)) == ("failed", 2)
    assert "[agent] max_daily_tokens is 20" in cut_short.reason
    assert bench.work(bench.create(name="other")).status == "skipped"
    assert bench.titles() == []
    assert bench.work(bench.create(name="plain", model="script")).status == "succeeded"


def test_a_known_price_adds_up_and_an_unknown_one_is_not_zero(bench, model):
    model.respond_with(lambda _: text("Fine.", tokens=(100_000, 0)))
    priced = bench.create(name="priced", **VERIFIED)
    unpriced = bench.create(name="local", model="openai-chat:homegrown")
    assert bench.work(priced).cost == pytest.approx(0.015)
    assert bench.work(unpriced).cost is None
    assert spending.spend(bench.ctx, priced.id).cost == pytest.approx(0.015)
    assert spending.spend(bench.ctx, unpriced.id).cost is None


@pytest.mark.parametrize(("schedule", "slots"), [("daily", 30), ("* 9-16 * * *", 14_400), ("every 45m", 960)])
def test_the_monthly_projection_is_real_runs_times_coming_slots(bench, model, schedule, slots):
    task = bench.create(schedule=schedule, **VERIFIED)
    assert spending.spend(bench.ctx, task.id).monthly_tokens is None
    model.replies(text("Fine.", tokens=(90, 10)), text("Fine.", tokens=(290, 10)))
    bench.work(task)
    bench.work(task)
    assert spending.spend(bench.ctx, task.id).monthly_tokens == pytest.approx(200 * slots, rel=0.01)


def test_a_oneshot_that_a_budget_stops_is_always_announced(bench, model):
    bench.configure(bench.config_path.read_text() + "[agent]\nmax_daily_tokens = 1\n")
    model.replies(text("Fine."))
    for _ in range(2):
        bench.work(bench.create(**VERIFIED))
    bench.resume(*bench.fire(bench.create(name="once", schedule="in 1m").next_run_at))
    assert bench.titles() == ["task", "once: daily budget spent"]


@pytest.mark.parametrize("cap", [{"max_tokens": 5000}, {"max_daily_tokens": 5000}, {"max_daily_cost": 0.001}])
def test_a_server_that_reports_no_usage_is_held_to_the_caps_by_an_estimate(bench, model, cap):
    model.respond_with(lambda _: terminal("true", tokens=(0, 0)))
    run = bench.work(bench.create(trusted=True, **cap))
    assert (run.status, 2 <= len(model.requests) <= 6) == ("failed", True)
    assert next(iter(cap)) in run.reason and "are estimates" in run.reason
