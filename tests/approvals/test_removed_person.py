"""The grants that a person gave end when they are removed."""

from tareas.operations.approvals import approvals
from tareas.operations.context import Actor
from tareas.operations.people import people
from tests.config.test_sync import synced

ENTRY = '[[scheduler.tasks]]\nname = "filed"\nschedule = "daily"\nprompt = "$ true"\nmodel = "script"\n'


def grant(bench, task, name, interface):
    run = bench.work(task)
    ctx = bench.ctx.acting_as(Actor(name, interface, "approver"))
    approvals.approve(ctx, run.approvals[0].id, always=True)
    bench.resume(run)


def test_their_grants_end_and_those_of_others_stay(bench):
    people.add(bench.ctx, "on-call", "approver")
    for name, interface in (("on-call", "web"), ("on-call", "slack"), ("on-call 2", "api")):
        grant(bench, bench.create("$ true", name=interface, model="script"), name, interface)
    assert [each.task_name for each in people.remove(bench.ctx, "ON-CALL").grants] == ["web", "slack"]
    assert [bench.work(task).status for task in bench.scheduler.list()] == ["waiting", "waiting", "succeeded"]


def test_the_command_says_which_ended(bench):
    people.add(bench.ctx, "on-call", "approver")
    grant(bench, bench.create("$ df -h", name="Disk space", model="script"), "on-call", "web")
    said = bench.cli("people", "remove", "on-call").stdout
    assert "Revoked 1 grant that they gave" in said
    assert '"Disk space": command "df -h"' in said


def test_a_task_that_returns_to_the_config_file_does_not_bring_them_back(bench):
    people.add(bench.ctx, "on-call", "approver")
    synced(bench, ENTRY)
    grant(bench, task := bench.scheduler.get("filed"), "on-call", "web")
    synced(bench, ENTRY.replace("filed", "other").replace("true", "false"))
    people.remove(bench.ctx, "on-call")
    synced(bench, ENTRY)
    assert (bench.scheduler.get("filed").id, bench.scheduler.grants()) == (task.id, [])
