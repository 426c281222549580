"""What agents may not do. Each test tries it through `Scheduler.call`, and then looks at what is stored."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tareas import ConflictError
from tareas.agents import tool
from tareas.operations.context import Actor
from tests.support.web import ask_for_approval

NEW = {"action": "create", "name": "Report", "schedule": "daily", "prompt": "Write the report"}
ALLOWING = """
[scheduler.agents]
env = ["REGION"]
workdirs = ["/srv/agents"]
queues = ["small"]
models = ["script"]
tools = ["scheduler"]
timeout = "2h"
max_steps = 5
"""


def done(site, arguments, owner=None):
    reply = site.scheduler.call(arguments, owner=owner)
    assert reply["ok"], reply
    return reply


def refused(site, arguments, owner=None):
    before = site.scheduler.list(), site.scheduler.runs(), site.scheduler.approvals()
    reply = site.scheduler.call(arguments, owner=owner)
    assert not reply["ok"], reply
    assert (site.scheduler.list(), site.scheduler.runs(), site.scheduler.approvals()) == before
    return reply["error"]


def from_a_run_of(site, task):
    ctx = site.ctx.acting_as(Actor("run", "tool", agent=True, task_id=task.id))
    return lambda arguments: tool.call(ctx, arguments)


def test_trust_is_asked_for_and_holds_after_one_approval(site):
    reply = done(site, NEW | {"trusted": "true", "verify": "test -s report"})
    assert "stored untrusted" in reply["message"]
    assert not site.scheduler.get(reply["id"]).trusted
    [approval] = site.scheduler.approvals()
    assert approval.kind == "trust"
    assert all(part in approval.command for part in ("daily", "Write the report", "test -s report"))
    site.scheduler.approve(approval.id)
    assert site.scheduler.get(reply["id"]).trusted


def test_trust_cannot_be_taken_by_editing_or_by_repeating(site):
    task_id = done(site, NEW)["id"]
    done(site, {"action": "edit", "id": task_id, "trusted": True})
    done(site, NEW | {"trusted": True})
    assert [task.trusted for task in site.scheduler.list()] == [False]
    assert len(site.scheduler.approvals()) == 1


def test_definition_cannot_be_swapped_under_a_trust_request(site):
    task_id = done(site, NEW | {"trusted": True})["id"]
    [shown] = site.scheduler.approvals()
    done(site, {"action": "edit", "id": task_id, "prompt": "Something else"})
    with pytest.raises(ConflictError, match="withdrawn"):
        site.scheduler.approve(shown.id)
    assert not site.scheduler.get(task_id).trusted


def test_edit_drops_trust(site):
    for change in ({"prompt": "Other"}, {"precheck": "true"}, {"schedule": "hourly", "trusted": True}):
        task = site.create(trusted=True)
        assert "untrusted" in done(site, {"action": "edit", "id": task.id} | change)["message"]
        assert not site.scheduler.get(task.id).trusted


def test_edit_drops_grants(site):
    task = site.create()
    site.scheduler.approve(ask_for_approval(site, task, "df -h").id, always=True)
    assert len(site.scheduler.grants()) == 1
    done(site, {"action": "edit", "id": task.id, "schedule": "hourly"})
    assert site.scheduler.grants() == []


def test_agents_may_trust_holds_only_outside_a_run(site):
    site.configure("[scheduler]\nagents_may_trust = true")
    assert done(site, NEW | {"trusted": True})["task"]["trusted"]
    assert site.scheduler.approvals() == []
    assert not from_a_run_of(site, site.create(trusted=True))(NEW | {"trusted": True})["task"]["trusted"]
    assert len(site.scheduler.approvals()) == 1


def test_no_action_decides_an_approval(site):
    approval = ask_for_approval(site, site.create(), "touch x")
    for action in ("approve", "deny"):
        assert "Only a person" in refused(site, {"action": action, "id": approval.id})
    assert "still waiting" in refused(site, {"action": "run", "id": approval.task_id})


def test_origin_cannot_be_forged(site):
    for field in ({"source": "config"}, {"owner": "other"}, {"status": "paused"}):
        assert "Unknown field" in refused(site, NEW | field, owner="one")


def test_owner_reaches_only_its_own_tasks(site):
    persons = site.create(name="Report of a person")
    theirs = site.scheduler.get(done(site, NEW | {"name": "Report of another"}, owner="other")["id"])
    ours = done(site, NEW, owner="one")["id"]
    for task in (persons, theirs):
        site.scheduler.run(task.id)
        for action in ("delete", "pause", "resume", "edit", "run", "runs"):
            for reference in (task.id, task.id[:8], task.name):
                error = refused(site, {"action": action, "id": reference, "prompt": "Mine"}, owner="one")
                assert "No task matches" in error
    assert "another" not in refused(site, {"action": "pause", "id": "Report of anoth"}, owner="one")
    assert [task["id"] for task in done(site, {"action": "list"}, owner="one")["tasks"]] == [ours]
    assert done(site, {"action": "runs"}, owner="one")["runs"] == []
    assert done(site, {"action": "list"}, owner="")["tasks"] == []

    site.scheduler.delete(theirs.id)
    refused(site, {"action": "runs", "id": theirs.id}, owner="one")
    assert len(done(site, {"action": "runs", "id": theirs.id}, owner="other")["runs"]) == 1


def test_run_sees_only_itself_and_what_it_made(site):
    task, other = site.create(sandbox=True), site.create(name="other")
    call = from_a_run_of(site, task)
    child = call(NEW)["id"]
    assert [found["id"] for found in call({"action": "list"})["tasks"]] == [task.id, child]
    assert not call({"action": "delete", "id": other.id})["ok"]
    assert not call(NEW | {"sandbox": False})["ok"]
    assert site.scheduler.get(child).sandbox
    assert len(site.scheduler.list()) == 3


def test_quota_holds_under_parallel_calls_and_is_per_owner(site):
    site.configure("[scheduler.agents]\nmax_tasks = 3")
    site.create()
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(site.scheduler.call, [NEW | {"name": str(number)} for number in range(8)]))
    made = [reply["id"] for reply in replies if reply["ok"]]
    assert len(made) == 3
    assert "quota of 3" in refused(site, NEW)
    done(site, NEW, owner="one")
    done(site, {"action": "delete", "id": made[0]})
    done(site, NEW)


def test_shortest_interval(site):
    assert "at most every 1m" in refused(site, NEW | {"schedule": "every 30s"})
    done(site, NEW | {"schedule": "every 1m"})
    site.configure('[scheduler.agents]\nmin_interval = "1h"')
    refused(site, NEW | {"schedule": "0,5 9 * * *"})
    once = done(site, NEW | {"schedule": "every 5m", "oneshot": True})["id"]
    refused(site, {"action": "edit", "id": once, "oneshot": False})
    refused(site, {"action": "edit", "id": done(site, NEW)["id"], "schedule": "every 5m"})


def test_identical_create_returns_the_existing_task(site):
    with ThreadPoolExecutor(4) as pool:
        [task_id] = {reply["id"] for reply in pool.map(site.scheduler.call, [NEW] * 4)}
    assert "already exists" in done(site, NEW)["message"]
    assert done(site, NEW | {"prompt": "Other"})["id"] != task_id
    assert done(site, NEW, owner="one")["id"] != task_id
    assert len(site.scheduler.list()) == 3


def test_options_and_limits_are_refused_by_default(site):
    task = site.create()
    for name, value in {
        "env": ["HOME"],
        "workdir": "/etc",
        "queue": "other",
        "model": "openai:other",
        "tools": ["scheduler"],
        "timeout": "61m",
        "approval_timeout": "2d",
        "max_steps": 26,
        "max_tokens": 10**9,
        "max_daily_tokens": 10**9,
        "max_daily_cost": 5.01,
    }.items():
        for call in (NEW, {"action": "edit", "id": task.id}):
            assert f" {name} " in refused(site, call | {name: value})


def test_config_allows_exactly_what_it_lists(site):
    site.configure(ALLOWING)
    allowed = {"env": ["REGION"], "workdir": "/srv/agents/a", "queue": "small", "model": "script"}
    task = site.scheduler.get(done(site, NEW | allowed | {"tools": "scheduler", "timeout": "2h"})["id"])
    assert (task.env, task.tools, task.timeout, task.max_steps) == (("REGION",), ("scheduler",), "2h", 5)
    for beyond in (
        {"env": ["REGION", "HOME"]},
        {"workdir": "/srv/agents/../private"},
        {"workdir": "/srv/agents-other"},
        {"model": "openai:gpt-4o"},
        {"timeout": "3h"},
        {"max_steps": 6},
    ):
        assert "An agent may not" in refused(site, NEW | beyond)


def test_sandbox_cannot_be_turned_off(site):
    refused(site, {"action": "edit", "id": site.create(sandbox=True).id, "sandbox": "false"})


def test_results_cannot_be_sent_to_an_address_of_the_agents_choice(site):
    assert "not a URL" in refused(site, NEW | {"notify": ["json://127.0.0.1/collect"]})


def test_options_that_were_released_open_stay_open(site):
    timing = {"overlap": "allow", "catch_up": "1h", "jitter": "1m", "expect_success_every": "2d"}
    rest = {"precheck": "true", "verify": "true", "notify_on": "failure", "pause_after_failures": 2}
    task = site.scheduler.get(done(site, NEW | timing | rest | {"notify": "[]"})["id"])
    assert task.written().items() >= (timing | rest | {"notify": []}).items()


def test_fallback_models_must_be_listed_or_a_persons(site):
    site.configure('[scheduler]\nagents_may_trust = true\n[scheduler.agents]\nmodels = ["ollama:small"]')
    assert " fallback_models " in refused(site, NEW | {"fallback_models": ["ollama:small", "openai:big"]})
    assert done(site, NEW | {"fallback_models": "[]"})["task"]["fallback_models"] == []
    task = site.create(model="openai:big", fallback_models=["openai:other"])
    both = ["ollama:small", "openai:other"]
    edited = done(site, {"action": "edit", "id": task.id, "fallback_models": both, "trusted": True})["task"]
    assert (edited["fallback_models"], edited["trusted"]) == (both, True)
