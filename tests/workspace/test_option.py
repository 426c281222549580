"""`writes` as an option of a task."""

import pytest

from tareas.errors import ForbiddenError, InputError
from tareas.task.agent_rules import AgentRules
from tareas.task.definition import define, grant_scope
from tareas.task.guards import taken_off
from tareas.task.stored_options import read_options
from tareas.web.pages.task_form import Draft

LOOSEST_FIRST = ["direct", "on_success", "review", "none"]


@pytest.fixture
def database():
    return "sqlite"


def task(**options):
    return define({"name": "task", "schedule": "daily", "prompt": "Work"} | options)


@pytest.mark.parametrize("writes", LOOSEST_FIRST)
def test_all_but_the_default_turn_the_sandbox_on_and_end_grants(writes):
    made, plain = task(writes=f" {writes} "), task(sandbox=writes != "direct")
    assert made.sandbox == read_options(made.stored_options()).options.sandbox == (writes != "direct")
    assert (made.digest() == plain.digest()) == (writes == "direct")
    assert (grant_scope("Work", made) == grant_scope("Work", plain)) == (writes == "direct")


@pytest.mark.parametrize("old", LOOSEST_FIRST)
@pytest.mark.parametrize("new", LOOSEST_FIRST)
def test_neither_an_agent_nor_a_reload_loosens_it(old, new):
    before, after = task(writes=old, sandbox=True), task(writes=new, sandbox=True)
    if LOOSEST_FIRST.index(new) < LOOSEST_FIRST.index(old):
        assert taken_off(before, after) == ["writes"]
        with pytest.raises(ForbiddenError, match="loosen writes"):
            AgentRules().check_edit(before, after, own_task=False, made_by_agent=True)
    else:
        assert taken_off(before, after) == []
        AgentRules().check_edit(before, after, own_task=False)


def test_a_task_that_a_run_makes_starts_with_its_writes():
    assert AgentRules().starting_options(task(writes="review"))["writes"] == "review"


def test_an_agent_can_choose_it_for_a_task_of_its_own():
    assert task(**AgentRules().starting_options(None), writes="review").sandbox


@pytest.mark.parametrize("door", ["edit", "editor"])
def test_the_sandbox_goes_off_only_along_with_it(bench, door):
    made = bench.create(writes="review")
    draft = Draft.of(made)

    def turn_off(**more):
        in_editor = Draft(draft.texts | {"sandbox": ""} | more, draft.shown).changes(made, "UTC")
        return bench.scheduler.edit(made.id, **in_editor if door == "editor" else {"sandbox": False} | more)

    with pytest.raises(InputError, match='"review" needs the sandbox'):
        turn_off()
    assert not turn_off(writes="direct").sandbox
