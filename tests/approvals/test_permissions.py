"""Operations ask the table of permissions, so a role is a row in it."""

import pytest

from tareas.errors import ForbiddenError
from tareas.operations import tasks
from tareas.operations.approvals import approvals, granting
from tareas.operations.context import Actor
from tareas.operations.permissions import ROLES, Permission
from tareas.operations.runs import runs
from tests.support.web import ask_for_approval

NEW = {"name": "Report", "schedule": "daily", "prompt": "Write the report"}


def test_an_actor_without_permissions_sees_and_changes_nothing(sqlite_site):
    task = sqlite_site.create()
    request = ask_for_approval(sqlite_site, task, "df -h")
    for agent in (False, True):
        ctx = sqlite_site.ctx.acting_as(Actor("stranger", "web", role="anonymous", agent=agent))
        for operation, *arguments in (
            *((make, NEW) for make in (tasks.create, tasks.add)),
            (tasks.edit, task.id, NEW),
            *((change, task.id) for change in (tasks.pause, tasks.resume, tasks.delete, runs.start)),
            *((read, task.id) for read in (tasks.get, tasks.summary)),
            (runs.transcript, request.run_id),
            (runs.cancel, request.run_id),
            *((decide, request.id) for decide in (approvals.approve, approvals.deny, granting.revoke)),
        ):
            with pytest.raises(ForbiddenError, match="You may not"):
                operation(ctx, *arguments)


def test_approving_commands_does_not_include_trusting(sqlite_site, monkeypatch):
    monkeypatch.setitem(ROLES, "commands only", {Permission.APPROVE})
    ctx = sqlite_site.ctx.acting_as(Actor("Ana", "web", role="commands only"))
    command = ask_for_approval(sqlite_site, sqlite_site.create(), "df -h")
    assert approvals.approve(ctx, command.id).approval.decided_by == "Ana (web)"

    sqlite_site.scheduler.call(NEW | {"action": "create", "trusted": True})
    [trust] = sqlite_site.scheduler.approvals()
    with pytest.raises(ForbiddenError, match="may not trust a task"):
        approvals.approve(ctx, trust.id)
    assert sqlite_site.scheduler.approvals() == [trust]
