"""One task, provider or budget keeps its trouble to itself."""

import threading
from dataclasses import replace
from datetime import timedelta

import pytest

from tareas.config import live
from tareas.config.live import LiveSettings
from tareas.operations.health import health
from tareas_beat.publishing import model_wait_queues
from tareas_beat.publishing.model_wait_queues import ModelWaitQueues
from tareas_workers.engines.builtin import next_reply
from tareas_workers.runs.slots import Share, Slots, exceeded
from tests.support.bench import Outbox
from tests.support.model_server import error, terminal, text
from tests.support.servers import wait_for
from tests.support.site import now

MODEL, FALLBACK = "openai-chat:gpt-4o-mini", "anthropic:claude-haiku-4-5"


def filled(size, shares):
    holders = []
    for share in shares:
        if len(holders) < size and not exceeded(size, holders, share):
            holders.append(share)
    return len(holders)


def test_no_task_and_no_provider_fills_a_worker_of_more_than_one_slot():
    for size, of_task, of_provider in ((1, 1, 1), (2, 1, 1), (4, 3, 3), (32, 24, 28), (200, 150, 196)):
        assert filled(size, [Share("q", "", "a")] * 300) == of_task
        assert filled(size, [Share("q", "openai", str(n)) for n in range(300)]) == of_provider
        assert filled(size, [Share("q", "", str(n)) for n in range(300)]) == size


def test_a_task_over_its_share_leaves_the_broker_even_while_slots_change_hands_quickly():
    slots, greedy = Slots("test", 4), Share("q", "", "a")
    assert [slots.take(None, f"run {n}", greedy, n) for n in range(4)] == ["taken"] * 3 + [greedy]
    slots = Slots("test", 4)
    taken = [slots.take(None, f"run {n}", Share("q", "openai", str(n)), n) for n in range(4)]
    assert taken == ["taken"] * 3 + ["soon"]


def test_a_silent_model_leaves_a_slot_and_its_line_is_served_when_it_speaks(service, model):
    hold = threading.Event()
    model.respond_with(lambda _: text("late", hold=hold))
    greedy = service.create(overlap="allow")
    runs = [service.run_now(greedy) for _ in range(36)]
    try:
        assert (
            service.finish(service.create("$ echo on time", model="script", trusted=True)).output == "on time"
        )
        wait_for(lambda: service.sql("SELECT count(*) FROM runs WHERE line IS NOT NULL") == [(12,)])
        assert len(model.requests) <= 24
    finally:
        hold.set()
    assert {service.wait_until_finished(run).output for run in runs} == {"late"}
    assert len(model.requests) == 36


def test_runs_that_a_busy_provider_turns_away_all_succeed_without_retries_of_their_own(service, model):
    seats, full = threading.Semaphore(3), threading.Event()

    def serve(_):
        if not seats.acquire(blocking=False):
            full.set()
            return error(429)
        full.wait(30)
        threading.Event().wait(0.05)
        seats.release()
        return text("served")

    model.respond_with(serve)
    task = service.create(overlap="allow")
    runs = [service.run_now(task) for _ in range(16)]
    assert {service.wait_until_finished(run).status for run in runs} == {"succeeded"}
    [(served, failures)] = service.sql("SELECT served, failures FROM models")
    assert 1 <= served < 16
    assert failures < 5


def test_max_concurrent_counts_the_calls_of_every_worker(bench, model):
    bench.configure(f'[models."{MODEL}"]\nmax_concurrent = 2\n')
    model.respond_with(lambda _: text("done"))
    first, second, third = (bench.claim(bench.scheduler.run(bench.create().id)) for _ in range(3))
    assert [attempt.call_check.obstacle for attempt in (first, second, third)] == [None, None, "concurrency"]
    assert bench.carry_on(first).status == bench.carry_on(third).status == "succeeded"


def test_calls_under_way_count_against_a_cap(bench, model):
    model.respond_with(lambda _: text("done", usage={"cost": 0.27}))
    task = bench.create(overlap="allow", max_daily_cost=1, trusted=True, verify="true")
    assert bench.work(task).cost == 0.27
    attempts = [bench.claim(bench.scheduler.run(task.id)) for _ in range(6)]
    assert [attempt.call_check.obstacle for attempt in attempts] == [None] * 3 + ["budget"] * 3
    assert [bench.carry_on(attempt).status for attempt in attempts] == ["succeeded"] * 3 + ["skipped"] * 3
    assert sum(run.cost for run in bench.scheduler.runs()) == pytest.approx(1.08)


def test_an_outage_is_probed_by_one_run_and_the_rest_follow_its_recovery(bench, model):
    def called():
        ModelWaitQueues(bench.ctx, outbox := Outbox()).run()
        return [bench.scheduler.get_run(run.run_id) for run in outbox]

    def probe_at(secs):
        bench.sql("UPDATE models SET probe_at = :at", at=now() + timedelta(seconds=secs))

    model.respond_with(lambda _: error(503, retry_after=60))
    task = bench.create(overlap="allow")
    runs = [bench.work(task) for _ in range(12)]
    assert len(model.requests) == 5
    assert "(HTTP 503)" in runs[-1].reason
    assert called() == []
    bench.sql("UPDATE models SET failing_since = :at", at=now() - timedelta(minutes=1))
    assert "A model is down." in [trouble.title for trouble in health.troubles(bench.ctx)]

    probe_at(-1)
    [probe] = called()
    assert bench.resume(probe).status == "queued"
    assert (len(model.requests), called()) == (6, [])

    long_ago = now() - timedelta(hours=2)
    bench.sql(
        "UPDATE runs SET waiting_since = :at, ready_at = :at WHERE id = :id", at=long_ago, id=runs[-1].id
    )
    gave_up = bench.resume(runs[-1])
    assert gave_up.status == "failed"
    assert "HTTP 503" in gave_up.reason and "within the timeout of 1h" in gave_up.reason

    model.respond_with(lambda _: text("back"))
    probe_at(-1)
    assert [bench.resume(run).output for run in called()] == ["back"]
    assert [bench.resume(run).output for run in called()] == ["back"] * 6


def test_after_an_outage_only_a_few_at_a_time_stand_ahead_of_other_work(bench, model, monkeypatch):
    def called():
        ModelWaitQueues(bench.ctx, outbox := Outbox()).run()
        return [bench.scheduler.get_run(run.run_id) for run in outbox]

    monkeypatch.setattr(model_wait_queues, "_MOST_ON_THEIR_WAY", 3)
    model.replies(*[error(503, retry_after=60)] * 5, text("back"))
    task = bench.create(overlap="allow")
    for _ in range(12):
        bench.work(task)
    bench.sql("UPDATE models SET failures = 0")
    first, _, _ = called()
    assert called() == []
    assert bench.resume(first).output == "back"
    assert len(called()) == 1
    bench.sql(
        "UPDATE runs SET published_at = :at WHERE published_at IS NOT NULL", at=now() - timedelta(minutes=1)
    )
    assert len(called()) == 3


def test_all_go_on_when_a_fallback_comes_back_before_their_own_model(bench, model):
    model.respond_with(lambda _: error(503, retry_after=60))
    task = bench.create(overlap="allow", fallback_models=[FALLBACK])
    for _ in range(8):
        bench.work(task)
    model.respond_with(lambda request: text("back") if request.wire == "anthropic" else error(503))
    bench.sql("UPDATE models SET probe_at = :at WHERE name = :name", at=now(), name=FALLBACK)
    for waiting in (1, 3):
        ModelWaitQueues(bench.ctx, outbox := Outbox()).run()
        assert [bench.resume(bench.scheduler.get_run(run.run_id)).output for run in outbox] == [
            "back"
        ] * waiting


def test_a_fallback_that_is_added_to_the_file_serves_the_runs_that_wait(bench, model, monkeypatch):
    for module, name in (
        (live, "_LOOK_SECS"),
        (live, "_SETTLE_SECS"),
        (model_wait_queues, "_WORKERS_FOLLOW_SECS"),
    ):
        monkeypatch.setattr(module, name, 0)
    model.respond_with(
        lambda request: text("ok") if request.wire == "anthropic" else error(503, retry_after=60)
    )
    task = bench.create(overlap="allow")
    runs = [bench.work(task) for _ in range(8)]
    following = replace(bench.ctx, config=LiveSettings(bench.ctx.settings, "beat", bench.env))
    beat = ModelWaitQueues(following, outbox := Outbox())
    bench.config_path.write_text(f'[agent]\nfallback_models = ["{FALLBACK}"]')
    beat.run()
    assert [run.run_id for run in outbox] == [run.id for run in runs[4:]]
    bench.configure(bench.config_path.read_text())
    assert [bench.resume(run).output for run in runs[4:]] == ["ok"] * 4


def test_a_model_that_sends_nothing_is_given_up_on(bench, model, monkeypatch):
    monkeypatch.setattr(next_reply, "_FIRST_SILENCE_SECS", 0.6)
    model.replies(text("never", hold=(hold := threading.Event())))
    try:
        run = bench.work(bench.create())
    finally:
        hold.set()
    assert run.status == "queued"
    assert "sent nothing for 1 s" in run.reason


def test_a_huge_reply_is_stored_cut(bench, model):
    model.replies(text("word " * 600_000), terminal("x" * 2_000_000))
    said, called = bench.work(bench.create()), bench.work(bench.create())
    assert (said.status, called.status) == ("succeeded", "failed")
    assert "characters cut" in said.output and "more than 1 MB" in called.reason
    assert bench.sql("SELECT sum(length(text) + length(reply)) FROM steps")[0][0] < 400_000
