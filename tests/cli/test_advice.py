"""Warnings and hints come when they are true, and only then."""

from datetime import timedelta

import pytest

from tareas.broker.settings import EMBEDDED_URL
from tareas.operations.definitions.task_warnings import NO_MODEL
from tareas.store.upkeep import processes
from tests.cli.driving import ask, finish

CREATE = ("create", "--name", "a", "--schedule", "daily", "--prompt", "Hi")


def alive(site, role, queue="tareas", model="script"):
    name = f"{role} of {queue}"
    with site.ctx.db.write() as tx:
        presence = processes.Presence(name, role, name, timedelta(hours=1), (queue,), model=model)
        processes.announce(tx, presence)


@pytest.fixture
def served(cli):
    alive(cli.site, "beat")
    alive(cli.site, "worker")
    return cli


def test_status_does_not_trust_the_last_heartbeats_of_an_up_that_was_killed(served):
    (served.site.home / EMBEDDED_URL).write_text("unix:///gone/redis.sock")
    status = served.out("status")
    assert "`tareas up` was killed" in status and "No problems" not in status


def test_live_workers_say_whether_there_is_a_model(served, monkeypatch):
    assert served(*CREATE).err == served("show", "a").err == ""
    assert served.out("status").endswith("No problems.\n")
    call = {"action": "create", "name": "b", "schedule": "daily", "prompt": "Hi"}
    assert served.site.scheduler.call(call)["warnings"] == []

    monkeypatch.setenv("TAREAS_MODEL", "script")
    alive(served.site, "worker", "attic", model=None)
    assert served("show", "a").err == ""
    assert NO_MODEL in served("edit", "a", "--queue", "attic").err
    status = served.out("status")
    assert NO_MODEL in status
    assert "No problems" not in status


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--workdir", "absent"), "There is no folder"),
        (("--queue", "attic"), 'No worker serves the queue "attic"'),
        (("--model", "antropic:claude"), 'Did you mean "anthropic:claude"?'),
        (("--model", "OpenAI:gpt"), 'Did you mean "openai:gpt"?'),
    ],
)
def test_a_doubtful_option_is_stored_with_a_warning(served, flags, words):
    for result in served(*CREATE, *flags), served("edit", "a", "--prompt", "Ho"):
        assert (result.status, result.err.count("\n")) == (0, 1)
        assert words in result.err


@pytest.mark.parametrize("provider", ["openai-responses", "openrouter", "gateway/openai-chat", "ollama"])
def test_a_sound_task_gets_no_warning(served, provider):
    assert served(*CREATE, "--model", f"{provider}:m", "--workdir", ".").err == ""


def test_a_queue_is_not_doubted_while_no_worker_is_alive(cli):
    assert "queue" not in cli(*CREATE, "--queue", "attic").err


def test_a_namesake_is_named_but_an_agent_learns_of_no_task_or_folder_beyond_its_own(served):
    first = served.json(*CREATE)
    assert f"Task {first['id'][:8]} is also named" in served(*CREATE).err
    folder = served.site.folder
    served.site.configure(f'[scheduler.agents]\nworkdirs = ["{folder}"]')
    call = {"action": "create", "name": "a", "schedule": "daily", "prompt": "Hi", "workdir": f"{folder}/no"}
    assert served.site.scheduler.call(call, owner="other")["warnings"] == []


def test_edit_says_what_it_ended(served):
    task = served.site.create()
    served.site.scheduler.approve(ask(served.site, task, "ls").id, always=True)
    assert served("edit", "task", "--schedule", "weekly").err == ""
    assert served("edit", "task", "--prompt", "New").err == ""
    assert "ended 1 grant" in served("edit", "task", "--workdir", "/").err
    assert served("edit", "task", "--prompt", "Newer", "--trusted").err == ""
    assert "no longer trusted" in served("edit", "task", "--no-trusted").err


def test_why_explains_a_run_by_hand_that_is_newer_than_the_last_slot(served):
    site = served.site
    finish(site, site.create(name="broken"), "failed", reason="The disk is gone.")
    ask(site, site.create(name="careful"), "ls")
    site.scheduler.run(site.create(name="stuck", queue="attic"))
    for name, state, words in (
        ("broken", "failed", "The disk is gone."),
        ("careful", "waiting", "waiting for approval"),
        ("stuck", "queued", 'No worker serves the queue "attic"'),
    ):
        heading, explanation = served.out("why", name).splitlines()
        assert heading.endswith(state)
        assert words in explanation


def test_why_prefers_a_slot_that_is_newer_than_the_run_by_hand(served):
    task = served.site.create(schedule="hourly")
    finish(served.site, task)
    then = task.created_at - timedelta(hours=3)
    served.site.sql("UPDATE runs SET due_at = :at", at=then)
    served.site.sql(
        "UPDATE scheduled_tasks SET created_at = :at, anchored_at = :at, next_run_at = :at", at=then
    )
    assert served.json("why", "task")["verdict"] == "overdue"


def test_a_task_in_place_of_a_run_or_approval_points_to_the_listing(cli):
    task = cli.site.create()
    for command in ("log", "cancel"):
        assert f"`tareas runs {task.id[:8]}`" in cli.refusal(command, "task")
    for command in ("approve", "deny"):
        assert "`tareas approvals`" in cli.refusal(command, "task")
    assert cli.refusal("log", "other") == 'No run matches "other".\n'


@pytest.mark.parametrize("start", [("preview",), ("create", "--name", "a", "--schedule")])
def test_unquoted_cron_hints_at_quotes(cli, start):
    assert "quotes" in cli.refusal(*start, "0", "9", "*", "*", "*")


def test_costs_in_json_are_rounded(cli):
    finish(cli.site, cli.site.create(), tokens=1, cost=0.00020999999999999998)
    assert cli.json("runs")[0]["cost"] == cli.json("show", "task")["spend"]["cost"] == 0.00021


def test_python_methods_take_the_objects_that_they_return(sqlite_site):
    scheduler, task = sqlite_site.scheduler, sqlite_site.create()
    assert scheduler.approve(ask(sqlite_site, task, "ls"), always=True).status == "approved"
    assert scheduler.revoke(*scheduler.grants()).command == "ls"
    assert scheduler.cancel(*scheduler.runs(task)).status == "cancelled"
    assert scheduler.delete(task).id == task.id
