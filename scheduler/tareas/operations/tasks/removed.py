"""Listing removed tasks, and bringing one back."""

from dataclasses import replace
from typing import Any

from tareas.errors import ConflictError, InputError, NotFoundError
from tareas.operations.context import Context
from tareas.operations.definitions import chains, returning
from tareas.operations.definitions.task_warnings import TaskWarning
from tareas.operations.permissions import Permission
from tareas.operations.tasks.finding import Summary, summarise
from tareas.records import Page, Task
from tareas.store.engine.database import Transaction
from tareas.store.tasks import removed_tasks, tasks
from tareas.store.tasks.removed_tasks import RemovedTask
from tareas.text import quoted, short


def listing(ctx: Context, *, limit: int, cursor: str | None, search: str | None) -> Page[Task]:
    """The last to be removed comes first."""
    with ctx.db.read() as tx:
        page = removed_tasks.listing(tx, ctx.scope, search, limit=limit, cursor=cursor)
    return Page.model_construct(items=[*map(_public, page.items)], next_cursor=page.next_cursor)


def undelete(ctx: Context, reference: str) -> Summary:
    ctx.require(Permission.UNDELETE)
    with ctx.db.write() as tx:
        returning.lock(tx)
        removed = _find(ctx, tx, reference)
        late = returning.is_too_late(tx, removed)
        warnings = [f"{returning.TOO_LATE} Start it with `tareas run`, or edit its schedule."] * late
        origin: dict[str, Any] = {}
        if removed.task.config_path:
            # As a config task, it would be removed again by the next sync.
            origin = {"source": "person", "config_path": None, "former_config_path": removed.file}
            warnings.append(
                f"It came from {removed.file}, and is now edited and deleted like any task that a person "
                "made. While that file has a task of this name, a sync makes it the file's again."
            )
        task = returning.bring_back(ctx, tx, removed, pause=late, with_grants=False, **origin)
        try:
            chains.check(ctx, tx, {task.id: task.after_id} if task.after_id else {})
        except InputError as error:
            raise ConflictError(
                f"Task {quoted(task.name)} no longer fits its chain, so it stays removed: {error} "
                "Change the after of another task in that chain, and try again."
            ) from None
        summary = summarise(ctx, tx, task.id)
        return replace(summary, typed_warnings=[*map(TaskWarning, warnings), *summary.typed_warnings])


def _find(ctx: Context, tx: Transaction, reference: str) -> RemovedTask:
    try:
        return removed_tasks.find(tx, reference, ctx.scope)
    except NotFoundError as error:
        try:
            live = tasks.find(tx, reference, ctx.scope)
        except NotFoundError:
            kept = ctx.settings.scheduler.history
            raise NotFoundError(
                f"{error} They are kept for {kept}: see `tareas list --state removed`."
            ) from None
        raise ConflictError(f"Task {quoted(live.name)} ({short(live.id)}) has not been removed.") from None


def _public(removed: RemovedTask) -> Task:
    gone = {"status": "removed", "removed_at": removed.removed_at, "next_run_at": None}
    return removed.task.public(blocked=False).model_copy(update=gone)
