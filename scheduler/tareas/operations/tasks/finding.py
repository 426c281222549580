"""Finding one task, and what is said of it."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from tareas.errors import InputError, NotFoundError
from tareas.operations.context import Context
from tareas.operations.definitions import chains, task_warnings
from tareas.operations.definitions.task_warnings import Stoppage, TaskWarning
from tareas.operations.definitions.timing import coming_runs, explained
from tareas.operations.permissions import Permission
from tareas.operations.runs import webhook_text
from tareas.operations.tasks.troubles import Troubles
from tareas.records import Approval, Task
from tareas.records.approval import FOR_DEFINITION
from tareas.store.approvals import approvals
from tareas.store.engine.database import Transaction
from tareas.store.runs import history
from tareas.store.tasks import removed_tasks, tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.text import quoted, short
from tareas.text.validation_messages import did_you_mean


@dataclass(frozen=True)
class Summary:
    """A task with its next runs and warnings, as shown after it is created or edited."""

    task: Task
    description: str
    next: list[datetime]
    typed_warnings: list[TaskWarning]
    # For trust or rules that an agent has asked for.
    request: Approval | None = None
    # False when an identical request had already made it.
    new: bool = True
    # The file that it comes from, if any.
    config_path: str | None = None
    # It is trusted, but a webhook's text reaches it and makes those runs ask.
    trust_is_limited: bool = False
    why_late: Stoppage | None = None
    # By the edit that this is the answer to.
    ended_grants: int = 0

    @property
    def warnings(self) -> list[str]:
        return [warning.text for warning in self.typed_warnings]

    @property
    def other_warnings(self) -> list[str]:
        """The warnings that the task's troubles do not already give."""
        return self.other_warnings_except(None)

    def other_warnings_except(self, stoppage: Stoppage | None) -> list[str]:
        shown = {"unreadable", self.why_late, stoppage} - {None}
        return [warning.text for warning in self.typed_warnings if warning.stoppage not in shown]


def get(ctx: Context, reference: str) -> Task:
    with ctx.db.read() as tx:
        return public(ctx, tx, find(ctx, tx, reference).id)


def exists(ctx: Context, task_id: str) -> bool:
    ctx.require(Permission.SEE_ALL_TASKS)
    with ctx.db.read() as tx:
        return (task := tasks.get(tx, task_id)) is not None and task.source != tasks.HIDDEN


def summary(ctx: Context, reference: str) -> Summary:
    with ctx.db.read() as tx:
        return summarise(ctx, tx, find(ctx, tx, reference).id)


def find(ctx: Context, tx: Transaction, reference: str) -> StoredTask:
    try:
        return tasks.find(tx, reference, ctx.scope)
    except NotFoundError as error:
        hint = did_you_mean(reference, tasks.recent_names(tx, ctx.scope))
        if ctx.actor.may(Permission.UNDELETE) and (task_id := _removed_id(ctx, tx, reference)):
            hint = f" It was removed. To bring it back: tareas undelete {short(task_id)}"
        raise NotFoundError(f"{error}{hint}") from None


def _removed_id(ctx: Context, tx: Transaction, reference: str) -> str | None:
    with suppress(NotFoundError, InputError):
        return removed_tasks.find(tx, reference, ctx.scope).task.id
    return None


def id_in_history(ctx: Context, tx: Transaction, reference: str) -> str:
    """The id of a task that exists or can be brought back, or whose runs are still there."""
    try:
        return find(ctx, tx, reference).id
    except NotFoundError:
        if task_id := history.removed_task_id(tx, reference, ctx.scope) or _removed_id(ctx, tx, reference):
            return task_id
        raise


def lock(ctx: Context, tx: Transaction, reference: str) -> StoredTask:
    task = tasks.lock(tx, find(ctx, tx, reference).id)
    if task is None:
        raise NotFoundError(f"Task {quoted(reference)} has just been removed.")
    return task


def summarise(ctx: Context, tx: Transaction, task_id: str, *, new: bool = True) -> Summary:
    task = tasks.get(tx, task_id)
    assert task
    schedule, troubles = explained(task), Troubles(ctx, tx)
    return Summary(
        task=troubles.public([task])[0],
        description=schedule.description if schedule else "The stored schedule is damaged.",
        next=list(islice(coming_runs(task), 3)),
        typed_warnings=[
            *map(TaskWarning, schedule.warnings if schedule else ()),
            *task_warnings.about_task(ctx, tx, task),
            *map(TaskWarning, chains.warnings(tx, task)),
        ],
        request=approvals.request_for_task(tx, task_id, FOR_DEFINITION),
        new=new,
        config_path=task.config_path,
        trust_is_limited=webhook_text.limit_on_trust(ctx, tx, task) is not None,
        why_late=troubles.why_late(task),
    )


def public(ctx: Context, tx: Transaction, task_id: str) -> Task:
    task = tasks.get(tx, task_id)
    assert task
    return Troubles(ctx, tx).public([task])[0]
