"""A run goes on with the next model, and repeats nothing."""

import pytest

from tests.support.model_server import drop, error, terminal, text

FIRST, SECOND = "openai-chat:gpt-4o-mini", "anthropic:claude-haiku-4-5"


@pytest.mark.parametrize("trouble", [error(503), error(404), error(402), drop()], ids=range(4))
def test_the_next_model_takes_over_and_stays(bench, model, marker, trouble):
    model.replies(terminal(f"echo ran >> {marker}"), trouble, terminal("true"), text("Done."))
    run = bench.work(bench.create(fallback_models=[SECOND]))
    for _ in range(2):
        bench.scheduler.approve(run.approvals[-1].id)
        run = bench.resume(run)
    assert (run.status, run.model, marker.read_text()) == ("succeeded", SECOND, "ran\n")
    assert [step.model for step in run.steps if step.kind == "reply"] == [FIRST, SECOND, SECOND]
    assert run.reason.startswith(FIRST) and run.reason.endswith(f"{SECOND} answered instead.")


def test_the_default_list_serves_a_task_that_has_not_opted_out(bench, model):
    bench.configure(f'[agent]\nfallback_models = ["nowhere:model", "{SECOND}"]')
    model.replies(error(401), text("Done."), error(401))
    assert bench.work(bench.create()).model == SECOND
    assert bench.work(bench.create(name="private", fallback_models=[])).status == "failed"
    assert [request.wire for request in model.requests] == ["chat", "anthropic", "chat"]


@pytest.mark.parametrize(("second", "status"), [(503, "queued"), (401, "failed")])
def test_with_all_away_it_waits_only_if_one_may_come_back(bench, model, second, status):
    model.replies(error(402), error(second))
    run = bench.work(bench.create(fallback_models=[SECOND]))
    assert (run.status, FIRST in run.reason, SECOND in run.reason) == (status, True, True)


def test_a_refusal_is_not_taken_to_another_model(bench, model):
    model.replies(text("No", finish="content_filter"))
    assert (bench.work(bench.create(fallback_models=[SECOND])).status, len(model.requests)) == ("failed", 1)
