"""A grant allows one exact command, for one task, as long as that task stays what it was."""

from datetime import timedelta

import pytest

from tareas import ConflictError, InputError
from tareas.operations.approvals import approvals
from tests.support.model_server import terminal, text
from tests.support.site import now


@pytest.fixture
def command(marker):
    return f"echo ran >> {marker}"


@pytest.fixture
def granted(bench, model, command):
    """A task that has run `command` once and may do so again. Its model always asks for that."""
    model.respond_with(lambda request: text("done") if request.turn else terminal(command))
    run = bench.work(task := bench.create())
    bench.scheduler.approve(run.approvals[0].id, always=True)
    assert bench.resume(run).status == "succeeded"
    return task


def test_manual_and_timed_runs_use_a_grant_and_count_it(bench, granted, marker):
    assert bench.work(granted).steps[1].permit == "grant"
    [timed] = bench.fire(granted.next_run_at)
    assert bench.resume(timed).status == "succeeded"
    assert marker.read_text() == "ran\n" * 3
    assert [grant.uses for grant in bench.scheduler.grants()] == [2]


def test_the_agent_is_shown_its_granted_commands(bench, granted, model, command):
    assert command not in model.requests[0].instructions
    bench.work(granted)
    assert f"<command>{command}</command>" in model.requests[-1].instructions


def test_another_task_asks_again(bench, granted, marker):
    assert bench.work(bench.create(name="other")).status == "waiting"
    assert marker.read_text() == "ran\n"


@pytest.mark.parametrize("spelling", ["{}; touch x", "{} ", "{}\ntouch x", " {}"])
def test_other_text_asks_again(bench, granted, model, command, marker, spelling):
    model.replies(terminal(spelling.format(command)))
    assert bench.work(granted).status == "waiting"
    assert marker.read_text() == "ran\n"


@pytest.mark.parametrize(
    "change",
    [
        {"model": "openai-chat:gpt-4o"},
        {"workdir": "/"},
        {"env": ["PATH"]},
        {"queue": "other"},
        {"tools": ["scheduler"]},
        {"sandbox": True},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_change_to_how_the_task_runs_drops_its_grants(bench, granted, marker, change):
    bench.scheduler.edit(granted.id, **change)
    assert bench.scheduler.grants() == []
    assert "grant" not in [step.permit for step in bench.work(granted).steps]
    assert marker.read_text() == "ran\n"


def test_a_persons_change_of_schedule_keeps_grants_but_an_agents_does_not(bench, granted):
    bench.scheduler.edit(granted.id, schedule="weekly", name="renamed")
    assert bench.work(granted).status == "succeeded"
    assert bench.scheduler.call({"action": "edit", "id": granted.id, "schedule": "hourly"})["ok"]
    assert bench.work(granted).status == "waiting"


def test_revoking_stops_even_a_run_that_has_begun(bench, granted, marker):
    attempt = bench.claim(bench.scheduler.run(granted.id))
    bench.scheduler.revoke(bench.scheduler.grants()[0].id)
    assert bench.carry_on(attempt).status == "waiting"
    assert marker.read_text() == "ran\n"


def test_a_grant_for_a_time_ends(bench, command, marker):
    run = bench.work(task := bench.create(f"$ {command}", model="script"))
    with pytest.raises(InputError, match="always"):
        bench.scheduler.approve(run.approvals[0].id, lasting="30d")
    with pytest.raises(InputError, match="two ways"):
        bench.scheduler.approve(run.approvals[0].id, always=True, lasting="1.500h")
    bench.scheduler.approve(run.approvals[0].id, always=True, lasting="30d")
    bench.resume(run)
    [grant] = bench.scheduler.grants()
    assert grant.expires_at - grant.created_at == timedelta(days=30)

    bench.sql("UPDATE grants SET expires_at = :at", at=now())
    assert bench.work(task).status == "waiting"
    assert marker.read_text() == "ran\n"


def test_a_run_of_an_earlier_definition_cannot_earn_a_grant(bench, command):
    run = bench.work(task := bench.create(f"$ {command}", model="script"))
    bench.scheduler.edit(task.id, workdir="/")
    with pytest.raises(ConflictError, match="once but not always"):
        bench.scheduler.approve(run.approvals[0].id, always=True)
    assert [approval.id for approval in bench.scheduler.approvals()] == [run.approvals[0].id]


def test_the_audit_trail_says_who_asked_and_who_decided(bench, granted, command):
    events = approvals.audit_trail(bench.ctx, limit=10).items[::-1]
    doors = [(event.action, event.door) for event in events]
    assert doors == [
        ("created", "python"),
        ("started", "python"),
        ("asked", "run"),
        ("approved", "python"),
        ("granted", "python"),
    ]
    assert events[3].actor == bench.ctx.actor.name
    assert events[3].detail.endswith(command)
