"""Lists of tasks, by state and by words."""

from dataclasses import dataclass
from typing import cast, get_args

from tareas.errors import InputError
from tareas.operations.context import Context
from tareas.operations.tasks import removed
from tareas.operations.tasks.troubles import Troubles
from tareas.records import Page, Task, TaskState
from tareas.store.tasks.task_states import Selection
from tareas.text import quoted
from tareas.text.validation_messages import did_you_mean

STATES: tuple[TaskState, ...] = get_args(TaskState)
# The state that lists removed tasks. They appear under no other state.
REMOVED = "removed"
LONGEST_SEARCH = 200


@dataclass(frozen=True)
class Overview:
    state: TaskState | None
    items: list[Task]
    next_cursor: str | None
    # None on the first page, and on the second, since the first has no cursor.
    previous_cursor: str | None
    # Of all that the search finds. Under None, whatever their state.
    counts: dict[TaskState | None, int]


def listing(
    ctx: Context,
    *,
    limit: int,
    cursor: str | None = None,
    search: str | None = None,
    state: str | None = None,
) -> Page[Task]:
    if is_removed(state):
        return removed.listing(ctx, limit=limit, cursor=cursor, search=checked_search(search))
    wanted = _state(state)
    with ctx.db.read() as tx:
        troubles = Troubles(ctx, tx)
        selection = Selection(
            tx, ctx.scope, checked_search(search), troubles.of_all(thorough=wanted == "attention")
        )
        page = selection.page(wanted, limit=limit, cursor=cursor)
        return Page.model_construct(items=troubles.public(page.items), next_cursor=page.next_cursor)


def overview(
    ctx: Context, *, limit: int, cursor: str | None, search: str | None, state: str | None
) -> Overview:
    """A page of the listing, with the way back and how many tasks each state has."""
    wanted = _state(state)
    with ctx.db.read() as tx:
        troubles = Troubles(ctx, tx)
        selection = Selection(tx, ctx.scope, checked_search(search), troubles.of_all(thorough=True))
        counts = selection.counts(STATES)
        if not (counts[wanted] or cursor):
            return Overview(wanted, [], None, None, counts)
        page = selection.page(wanted, limit=limit, cursor=cursor)
        previous = selection.cursor_before(wanted, limit=limit, cursor=cursor) if cursor else None
        return Overview(wanted, troubles.public(page.items), page.next_cursor, previous, counts)


def is_removed(state: str | None) -> bool:
    return str(state).strip().lower() == REMOVED


def _state(given: str | None) -> TaskState | None:
    word = str(given).strip().lower()
    if given is not None and word not in STATES:
        hint = did_you_mean(word, (*STATES, REMOVED))
        raise InputError(f"state: expected {', '.join(STATES)} or {REMOVED}, got {quoted(given)}.{hint}")
    return None if given is None else cast(TaskState, word)


def checked_search(given: str | None) -> str | None:
    if given and len(given) > LONGEST_SEARCH:
        raise InputError(f"search: has {len(given):,} characters; the limit is {LONGEST_SEARCH}.")
    return given and given.strip()
