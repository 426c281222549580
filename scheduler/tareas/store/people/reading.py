"""Which results each person has read."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, delete, func, select, text

from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import among, upsert
from tareas.store.schema import IS_RESULT, NO_TRIAL, read_marks, readers, runs

# The reader under which an upgrade has marked the results that it found.
_EVERYONE = ""


def unread_by(tx: Transaction, reader: str) -> ColumnElement[bool]:
    """A condition on `runs`."""
    # As a value for each run, so that PostgreSQL too stops at the first few.
    mark = select(read_marks.c.reader).where(read_marks.c.run_id == runs.c.id, read_marks.c.reader == reader)
    unmarked = mark.scalar_subquery().is_(None)
    latest = select(func.max(readers.c.read_until)).where(readers.c.name.in_([reader, _EVERYONE]))
    until = tx.execute(latest).scalar()
    return unmarked & (runs.c.finished_at > until) if until else unmarked


def unread_among(tx: Transaction, reader: str, run_ids: Collection[str]) -> set[str]:
    query = select(runs.c.id).where(among(tx, runs.c.id, run_ids), unread_by(tx, reader))
    return set(tx.execute(query).scalars())


def count_unread(tx: Transaction, reader: str, *, up_to: int) -> int:
    unread = select(runs.c.seq).where(text(IS_RESULT), NO_TRIAL, unread_by(tx, reader))
    newest = unread.order_by(runs.c.finished_at.desc()).limit(up_to)
    return len(tx.execute(newest).all())


def mark(tx: Transaction, reader: str, run_ids: Collection[str]) -> None:
    marks = [{"run_id": run_id, "reader": reader} for run_id in sorted(run_ids)]
    tx.execute(upsert(tx, read_marks).on_conflict_do_nothing(), marks)


def mark_all(tx: Transaction, reader: str, until: datetime) -> None:
    """Every result that had arrived by then. A page from before never makes one unread again."""
    statement = upsert(tx, readers).values(name=reader, read_until=until)
    later = {"set_": {"read_until": until}, "where": readers.c.read_until < until}
    tx.execute(statement.on_conflict_do_update(index_elements=[readers.c.name], **later))


def forget(tx: Transaction, reader: str) -> None:
    tx.execute(delete(read_marks).where(read_marks.c.reader == reader))
    tx.execute(delete(readers).where(readers.c.name == reader))
