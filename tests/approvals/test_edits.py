"""A person's edit of the prompt keeps grants. An edit that ends them says so, and its values are kept."""

import pytest

from tareas.operations.approvals import approvals
from tareas.operations.config.sync import sync
from tests.support.site import MONTHS_AWAY

KEY = "ghp_" + "A1b2" * 9


def grant(bench, task):
    run = bench.work(task)
    bench.scheduler.approve(run.approvals[0].id, always=True)
    assert bench.resume(run).status == "succeeded"


@pytest.fixture
def task(bench):
    grant(bench, task := bench.create("Before\n$ true", model="script"))
    return task


def test_grants_outlast_an_edit_of_the_prompt_even_for_a_run_that_began_before_it(bench, task):
    earlier = bench.scheduler.run(task)
    bench.scheduler.edit(task, prompt="After\n$ true")
    assert [bench.resume(earlier).output, bench.work(task).output] == ["Before", "After"]
    assert [each.uses for each in bench.scheduler.grants()] == [2]


def test_a_grant_of_the_first_release_holds_before_and_after_the_edit(bench):
    task = bench.create("$ true", model="script")
    grant(bench, task)
    assert bench.sql("SELECT scope FROM grants")[0].scope == "987997e56c97a5e67561280561b7add5"
    bench.scheduler.edit(task, prompt="New\n$ true")
    assert bench.work(task).steps[0].permit == "grant"


def test_an_agents_edit_ends_them_and_its_prompt_gets_no_later_grant(bench, task):
    answer = bench.scheduler.call({"action": "edit", "id": task.id, "prompt": "Agent's\n$ true"})
    assert "ended 1 grant" in answer["warnings"][0]
    bench.scheduler.cancel(agents := bench.scheduler.run(task))
    bench.scheduler.edit(task, prompt="Mine\n$ true")
    grant(bench, task)
    assert bench.resume(bench.scheduler.retry(agents)).status == "waiting"


def test_python_logs_that_grants_ended(bench, task, caplog):
    bench.scheduler.edit(task, prompt="Other")
    assert "grant" not in caplog.text
    bench.scheduler.edit(task, workdir="/")
    assert "ended 1 grant" in caplog.text


def test_the_config_file_keeps_grants_or_tells_the_tasks_channels(bench):
    def save(prompt, more=""):
        bench.configure(
            '[channels]\ndefault = "json://127.0.0.1:9"\n[[scheduler.tasks]]\nname = "dog"\n'
            f'model = "script"\nschedule = "{MONTHS_AWAY}"\nprompt = "{prompt}\\n$ true"\n{more}'
        )
        return sync(bench.ctx, reload=True).warnings

    save("Watch")
    grant(bench, task := bench.scheduler.get("dog"))
    assert (save("Guard"), bench.work(task).output) == ([], "Guard")
    [warning] = save("Guard", 'workdir = "/"')
    assert "ended 1 grant" in warning
    assert bench.titles()[-1] == "dog: grants ended"


@pytest.mark.parametrize(("place", "kept"), [("prompt.md", 1), ("repo/prompt.md", 0)])
def test_a_prompt_file_that_the_tasks_own_commands_can_change_keeps_none(bench, place, kept):
    (bench.home / "repo").mkdir()
    for words in ("Before", "After"):
        (bench.home / place).write_text(f"{words}\n$ true")
        bench.configure(
            '[[scheduler.tasks]]\nname = "dog"\nmodel = "script"\nschedule = "manual"\n'
            f'workdir = "repo"\nprompt_file = "{place}"'
        )
        sync(bench.ctx)
        if words == "Before":
            grant(bench, bench.scheduler.get("dog"))
    assert len(bench.scheduler.grants()) == kept


def test_the_audit_trail_keeps_old_and_new_without_secrets(bench):
    task = bench.create(f"Use {KEY} and hunter2hunter2", variables={"DB_PASSWORD": "hunter2hunter2"})
    bench.scheduler.edit(task, prompt="Use $TOKEN", max_steps=3, variables={"DB_PASSWORD": "other-secret-9"})
    [event] = approvals.audit_trail(bench.ctx, limit=1).items
    assert {change.field: (change.old, change.new) for change in event.changes} == {
        "prompt": ("Use «masked» and «masked»", "Use $TOKEN"),
        "max_steps": (None, "3"),
        "variables": ("DB_PASSWORD=«masked»", "DB_PASSWORD=«masked»"),
    }
