"""A setting that would guard nothing is refused on every way in, and a stored task with one waits."""

import json
from datetime import timedelta

import pytest

from tareas.errors import ConfigError, ConflictError, InputError
from tareas.operations.config import checks, sync
from tareas.operations.tasks import drafts
from tareas.operations.transfer.importing import import_tasks
from tests.support.model_server import text

PRICED, UNPRICED = "anthropic:claude-sonnet-5-5", "ollama:own"
FREE = f'[models."{UNPRICED}"]\ninput_price = 0\noutput_price = 0\n'
NEW = {"name": "a", "schedule": "daily", "prompt": "Go"}
IDLE = [
    ("hosts", {"hosts": ["a.test"], "tools": ["fetch"], "trusted": True}),
    ("hosts", {"hosts": ["a.test"]}),
    ("prompt", {"model": "script", "prompt": "$ cd cache\n$ rm -f *.txt"}),
    ("max_disk", {"max_disk": "5GB"}),
    ("outside_sandbox", {"outside_sandbox": ["git push"]}),
    ("max_daily_cost", {"model": UNPRICED, "max_daily_cost": 1}),
    ("max_daily_cost", {"model": UNPRICED, "max_daily_cost": 5}),
    ("max_daily_cost", {"model": PRICED, "fallback_models": [UNPRICED], "max_daily_cost": 1}),
]


def as_toml(values):
    return "\n".join(["[[scheduler.tasks]]", *(f"{k} = {json.dumps(v)}" for k, v in (NEW | values).items())])


@pytest.mark.parametrize(("name", "values"), IDLE)
def test_every_way_in_refuses_it(sqlite_site, name, values):
    scheduler = sqlite_site.scheduler
    with pytest.raises(InputError, match=name):
        scheduler.create(**NEW | values)
    task = scheduler.create(**NEW)
    with pytest.raises(InputError, match=name):
        scheduler.edit(task, **values)
    assert [*drafts.faults(sqlite_site.ctx, values, task)] == [name]
    sqlite_site.configure(as_toml(values))
    for read in (lambda: sync.sync(sqlite_site.ctx), lambda: checks.check(sqlite_site.ctx.settings)):
        with pytest.raises(ConfigError, match=name):
            read()


@pytest.mark.parametrize(
    "values",
    [
        {"hosts": ["a.test"], "tools": ["fetch"]},
        {
            "hosts": ["a.test"],
            "readable": ["~/a"],
            "outside_sandbox": ["ls"],
            "sandbox": True,
            "trusted": True,
        },
        {"model": UNPRICED},
        {"model": PRICED, "max_daily_cost": 1},
        {"model": "script", "fallback_models": [UNPRICED], "max_daily_cost": 1},
    ],
)
def test_a_guard_that_holds_is_accepted(sqlite_site, values):
    assert sqlite_site.create(**values).troubles == ()


def test_the_installations_cap_needs_prices_too(sqlite_site):
    config = f'[agent]\nmodel = "{UNPRICED}"\nmax_daily_cost = 20\n'
    sqlite_site.configure(config)
    with pytest.raises(ConfigError, match=r"\[agent\] max_daily_cost cannot limit ollama:own"):
        checks.check(sqlite_site.ctx.settings)
    with pytest.raises(InputError, match="to 0 if it is free"):
        sqlite_site.create()
    sqlite_site.configure(config + FREE)
    checks.check(sqlite_site.ctx.settings)
    assert sqlite_site.create().troubles == ()


def test_an_agent_may_use_an_unpriced_model_but_not_propose_an_idle_guard(sqlite_site):
    sqlite_site.configure(f'[agent]\nmodel = "{UNPRICED}"')
    call = sqlite_site.scheduler.call
    assert "Set sandbox" in str(call({"action": "create", "hosts": ["a.test"]} | NEW))
    made = call({"action": "create"} | NEW)
    assert "Set sandbox" in str(call({"action": "edit", "id": made["id"], "hosts": ["a.test"]}))
    assert sqlite_site.scheduler.approvals() == []


def test_trust_cannot_be_given_later(sqlite_site):
    scheduler, task = sqlite_site.scheduler, sqlite_site.create(tools=["fetch"])
    scheduler.call({"action": "edit", "id": task.id, "trusted": True})
    options = json.dumps({"hosts": ["a.test"], "tools": ["fetch"]})
    sqlite_site.sql("UPDATE scheduled_tasks SET options = :options", options=options)
    with pytest.raises(InputError, match="Set sandbox"):
        scheduler.approve(scheduler.approvals()[0])
    with pytest.raises(InputError, match="Set sandbox"):
        scheduler.edit(task, trusted=True)
    assert not scheduler.get(task).trusted


def test_a_stored_one_waits_until_it_is_mended(bench):
    scheduler, task = bench.scheduler, bench.create("Hello", model="script", trusted=True)
    options = json.dumps({"hosts": ["a.test"], "tools": ["fetch"], "model": "script"})
    bench.sql("UPDATE scheduled_tasks SET options = :options", options=options)
    [found] = scheduler.list(state="attention")
    assert [(each.kind, "Set sandbox" in each.reason) for each in found.troubles] == [("refused", True)]
    due = task.next_run_at + timedelta(seconds=1)
    assert bench.fire(due) == []
    with pytest.raises(ConflictError, match="Set sandbox"):
        scheduler.run(task)
    assert "a.test" in scheduler.export_tasks().toml
    assert scheduler.edit(task, trusted=False).troubles == ()
    assert scheduler.list(state="attention") == []
    assert len(bench.fire(due)) == 1


def test_a_released_export_loads_and_its_task_waits(sqlite_site):
    report = import_tasks(sqlite_site.ctx, "tareas", as_toml(IDLE[0][1]), trusted=True)
    assert [each.kind for each in report.added[0].troubles] == ["refused"]
    assert "Set sandbox" in " ".join(report.warnings)


def test_a_worker_asks_no_model_that_the_cap_cannot_limit(bench, model):
    model.replies(text("Fine."))
    bench.configure(FREE)
    run = bench.scheduler.run(bench.create(model=UNPRICED, max_daily_cost=1))
    bench.configure("")
    ended = bench.resume(run)
    assert (ended.status, model.requests) == ("failed", [])
    assert ended.reason.startswith("max_daily_cost cannot limit ollama:own")


def test_an_agent_proposes_hosts_for_a_task_that_it_sandboxes(sqlite_site):
    scheduler = sqlite_site.scheduler
    made = scheduler.call({"action": "create", "hosts": ["a.test"], "sandbox": True} | NEW)
    assert scheduler.get(made["id"]).hosts == ()
    scheduler.approve(scheduler.approvals()[0])
    assert (scheduler.get("a").sandbox, scheduler.get("a").hosts) == (True, ("a.test",))


def test_a_cap_that_equals_the_default_is_remembered(sqlite_site):
    scheduler, task = sqlite_site.scheduler, sqlite_site.create(model=PRICED, max_daily_cost=5)
    scheduler.edit(task, name="renamed")
    with pytest.raises(InputError, match="max_daily_cost"):
        scheduler.edit(task, model=UNPRICED)
    assert "max_daily_cost" in scheduler.export_tasks().toml
    scheduler.edit(task, model=UNPRICED, max_daily_cost=None)
    assert "max_daily_cost" not in scheduler.edit(task, name="free").written()
    scheduler.edit(task, model=PRICED)
    assert "max_daily_cost" in scheduler.edit(task, max_daily_cost=5).written()


def test_the_retry_of_a_removed_task_gains_no_cap(sqlite_site):
    scheduler, task = sqlite_site.scheduler, sqlite_site.create(model=UNPRICED)
    run = scheduler.run(task)
    scheduler.delete(task)
    assert scheduler.retry(run).status == "queued"
    [(options,)] = sqlite_site.sql("SELECT options FROM scheduled_tasks")
    assert json.loads(options) == {"model": UNPRICED}
