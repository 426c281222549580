"""Results as a person reads them: the inbox, what is unread, and a report with its replies."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from tareas.errors import NotFoundError, UnavailableError
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.operations.runs.reports import Report, report_of
from tareas.operations.tasks.searching import checked_search
from tareas.records import Page
from tareas.store.engine.database import Transaction
from tareas.store.people import reading
from tareas.store.runs import conversations, files, runs, search, steps
from tareas.store.runs.runs import StoredRun
from tareas.store.runs.search import Search
from tareas.text import quoted

MOST_COUNTED = 100
_MOST_TURNS = 40


@dataclass(frozen=True)
class Conversation:
    first_id: str
    # In the order in which they were started.
    turns: list[Report]
    # The nearest runs that a long conversation leaves out.
    earlier_id: str | None
    later_id: str | None


def results(
    ctx: Context,
    wanted: Search | None = None,
    *,
    limit: int,
    cursor: str | None = None,
    task: str | None = None,
    only_unread: bool = False,
) -> Page[Report]:
    """Failures, and successes that had something to report. `task` is read as the task search reads it."""
    ctx.require(Permission.SEE_ALL_RESULTS)
    with ctx.db.read() as tx:
        of = search.tasks_matching(tx, name) if (name := checked_search(task)) else None
        if of and not of.ids:
            raise NotFoundError(f"No task matches {quoted(name)}.")
        reader = ctx.actor.name if only_unread else None
        found = search.results(tx, wanted or Search(), of=of, unread_by=reader, limit=limit, cursor=cursor)
        return Page.model_construct(items=_reports(ctx, tx, found.items), next_cursor=found.next_cursor)


def count_unread(ctx: Context) -> int:
    """Up to `MOST_COUNTED`."""
    ctx.require(Permission.SEE_ALL_RESULTS)
    with ctx.db.read() as tx:
        return reading.count_unread(tx, ctx.actor.name, up_to=MOST_COUNTED)


def mark_all_read(ctx: Context, until: datetime) -> None:
    """What arrived after `until` stays unread, since the reader has not seen it listed."""
    ctx.require(Permission.SEE_ALL_RESULTS)
    with ctx.db.write() as tx:
        reading.mark_all(tx, ctx.actor.name, min(until, tx.now))


def read_conversation(ctx: Context, reference: str) -> Conversation:
    """The report and replies that a run is one of. Those that have ended now count as read."""
    ctx.require(Permission.SEE_ALL_RESULTS)
    with ctx.db.read() as tx:
        run_id = runs.find(tx, reference, ctx.scope).id
        ids = conversations.ids_around(tx, run_id)
        start = max(min(ids.index(run_id) - _MOST_TURNS // 2, len(ids) - _MOST_TURNS), 0)
        shown, later = ids[start : start + _MOST_TURNS], ids[start + _MOST_TURNS :]
        stored = runs.by_id(tx, shown)
        turns = _reports(ctx, tx, [stored[each] for each in shown if each in stored])
    if unread := [turn.run.id for turn in turns if turn.unread]:
        # A full disk must not keep a person from reading.
        with suppress(UnavailableError), ctx.db.write() as tx:
            reading.mark(tx, ctx.actor.name, unread)
    return Conversation(ids[0], turns, ids[start - 1] if start else None, later[0] if later else None)


def _reports(ctx: Context, tx: Transaction, stored: list[StoredRun]) -> list[Report]:
    public = files.added_to(tx, [run.public() for run in stored])
    last = steps.able_to_end(tx, [run.id for run in public if run.finished and run.status != "succeeded"])
    unread = reading.unread_among(tx, ctx.actor.name, [run.id for run in public if run.finished])
    return [
        replace(report_of(run, row.model, last.get(run.id)), unread=run.id in unread)
        for run, row in zip(public, stored, strict=True)
    ]
