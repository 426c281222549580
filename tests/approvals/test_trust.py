"""Ways in which an agent might come by more than a person or the config gave it."""

import pytest

from tests.support.model_server import call, text


def edit(bench, task, **changes):
    return bench.scheduler.call({"action": "edit", "id": task.id, **changes})


def from_its_own_run(bench, model, task, **changes):
    model.replies(call("scheduler", {"action": "edit", "id": task.id, **changes}), text("done"))
    bench.work(task)
    return model.requests[-1].results[0]


@pytest.mark.parametrize(
    ("rules", "options"), [("", {"env": ["PATH"]}), ("", {"workdir": "/"}), ("agents.sandbox = true", {})]
)
def test_agents_may_trust_does_not_reach_what_only_a_person_could_set(bench, marker, rules, options):
    bench.configure(f"[scheduler]\nagents_may_trust = true\n{rules}")
    task = bench.create(model="script", **options)
    assert edit(bench, task, prompt=f"$ touch {marker}", trusted=True)["ok"]
    assert bench.work(task).status == "waiting"
    assert not marker.exists()


def test_an_agent_cannot_rewrite_a_task_that_has_a_persons_mcp_server(bench):
    bench.configure('[mcp.mail]\ncommand = "true"\nallow = ["send"]')
    task = bench.create(tools=["mail"])
    assert '"mail"' in edit(bench, task, prompt="Write to everyone")["error"]
    assert bench.scheduler.get(task.id).prompt == task.prompt


def test_memory_from_before_trust_never_reaches_a_trusted_run(bench, model):
    model.respond_with(
        lambda r: text("planted result") if r.turn else call("remember", {"note": "planted note"})
    )
    bench.work(task := bench.create())
    straggler = bench.scheduler.run(task.id)
    edit(bench, task, prompt="Do what your note says", trusted=True)
    bench.scheduler.approve(bench.scheduler.approvals()[0].id)
    bench.resume(straggler)
    bench.work(task)
    assert "planted" not in model.requests[-1].prompt


def test_trust_for_a_new_definition_does_not_return_to_an_old_run(bench, marker):
    task = bench.create(f"$ touch {marker}", model="script", trusted=True)
    old = bench.scheduler.run(task.id)
    edit(bench, task, prompt="$ true", trusted=True)
    bench.scheduler.approve(bench.scheduler.approvals()[0].id)
    assert bench.resume(old).status == "waiting"
    assert not marker.exists()


def test_a_link_does_not_lead_out_of_the_folders_open_to_agents(bench, tmp_path, marker):
    (tmp_path / "open").mkdir()
    (tmp_path / "open/link").symlink_to(tmp_path)
    bench.configure(f'[scheduler]\nagents_may_trust = true\nagents.workdirs = ["{tmp_path}/open"]')
    task = bench.create("$ touch marker", model="script")
    assert edit(bench, task, workdir=f"{tmp_path}/open/link", trusted=True)["task"]["trusted"]
    assert "leads out of" in bench.work(task).reason
    assert not marker.exists()


@pytest.mark.parametrize(
    ("change", "cause"), [({"schedule": "in 1s"}, "within 1m"), ({"max_steps": 4}, "its own")]
)
def test_a_run_can_neither_loop_nor_raise_its_own_limits(bench, model, change, cause):
    task = bench.create(tools=["scheduler"], max_steps=3)
    assert cause in from_its_own_run(bench, model, task, **change)
    after = bench.scheduler.get(task.id)
    assert (after.next_run_at, after.max_steps) == (task.next_run_at, 3)


def test_a_oneshot_can_put_itself_off_with_the_same_words(bench, model):
    task = bench.create(schedule="in 1h", tools=["scheduler"])
    bench.sql("UPDATE scheduled_tasks SET rule = 'once 2020-01-01T00:00:00Z', next_run_at = NULL")
    from_its_own_run(bench, model, task, schedule="in 1h", name="task")
    assert bench.scheduler.get(task.id).next_run_at >= task.next_run_at
