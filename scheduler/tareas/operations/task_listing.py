"""A page of tasks. Apart from `tasks`, so that `tareas list` need not load the code that changes them."""

from tareas.operations.context import Context
from tareas.records import Page, Task
from tareas.store import tasks


def listing(ctx: Context, *, limit: int, cursor: str | None = None, search: str | None = None) -> Page[Task]:
    with ctx.db.read() as tx:
        return tasks.listing(tx, ctx.scope, search=search, limit=limit, cursor=cursor)
