import uuid
from collections.abc import Sequence
from datetime import datetime
from functools import partial

from sqlalchemy import ColumnElement, delete, func, insert, select, tuple_, update

from tareas.records import Grant, GrantKind, Page
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import columns_for, only, page, record, starts_with
from tareas.store.schema import NO_TRIAL, grants, runs, tasks

_ALL = select(*columns_for(Grant, grants), tasks.c.name.label("task_name")).join_from(
    grants, tasks, tasks.c.id == grants.c.task_id
)
_grant = partial(record, Grant)


def _live(tx: Transaction) -> ColumnElement[bool]:
    return grants.c.expires_at.is_(None) | (grants.c.expires_at > tx.now)


def _for(task_id: str, scope: str, kind: GrantKind) -> ColumnElement[bool]:
    return (grants.c.task_id == task_id) & (grants.c.scope == scope) & (grants.c.kind == kind)


def add(
    tx: Transaction,
    task_id: str,
    scope: str,
    kind: GrantKind,
    text: str,
    by: str,
    expires_at: datetime | None,
) -> None:
    """Granting the same again renews it, and keeps its count of uses."""
    given = {"created_at": tx.now, "created_by": by, "expires_at": expires_at}
    same = update(grants).where(_for(task_id, scope, kind), grants.c.command == text)
    if not tx.execute(same.values(given)).rowcount:
        what = {"id": str(uuid.uuid4()), "task_id": task_id, "kind": kind, "command": text, "scope": scope}
        tx.execute(insert(grants), what | given)


def holds(tx: Transaction, task_id: str, scope: str, kind: GrantKind, text: str) -> bool:
    query = select(grants.c.id).where(_for(task_id, scope, kind), grants.c.command == text, _live(tx))
    return tx.execute(query).first() is not None


def texts(tx: Transaction, task_id: str, scope: str, kind: GrantKind) -> list[str]:
    query = select(grants.c.command).where(_for(task_id, scope, kind), _live(tx))
    return list(tx.execute(query.order_by(grants.c.seq)).scalars())


def count_use(tx: Transaction, task_id: str, scope: str, kind: GrantKind, used: Sequence[str]) -> None:
    statement = update(grants).where(_for(task_id, scope, kind), grants.c.command.in_(used))
    tx.execute(statement.values(uses=grants.c.uses + 1))


def commands_in_use(tx: Transaction, task_id: str, scope: str, limit: int) -> list[str]:
    """The commands with an exact grant.

    An unused grant is left out once two later runs have called a model.
    """
    paid = (runs.c.task_id == task_id, runs.c.tokens > 0, runs.c.finished_at.is_not(None), NO_TRIAL)
    since = tx.execute(select(runs.c.created_at).where(*paid).order_by(runs.c.seq.desc()).offset(1).limit(1))
    cutoff = since.scalar()
    wanted = [(grants.c.uses > 0) | (grants.c.created_at >= cutoff)] if cutoff else []
    query = select(grants.c.command).where(_for(task_id, scope, "command"), _live(tx), *wanted)
    return list(tx.execute(query.order_by(grants.c.seq.desc()).limit(limit)).scalars())[::-1]


def find(tx: Transaction, reference: str) -> Grant:
    rows = tx.execute(_ALL.where(starts_with(grants.c.id, reference)).limit(5)).all()
    return _grant(only(rows, "grant", reference))


def live_for(tx: Transaction, task_id: str, wanted: Sequence[tuple[GrantKind, str]]) -> list[Grant]:
    same = tuple_(grants.c.kind, grants.c.command).in_(wanted)
    query = _ALL.where(grants.c.task_id == task_id, same, _live(tx)).order_by(grants.c.seq)
    return [_grant(row) for row in tx.execute(query)] if wanted else []


def listing(tx: Transaction, *, task_id: str | None, limit: int, cursor: str | None) -> Page[Grant]:
    query = _ALL.where(_live(tx), *([grants.c.task_id == task_id] if task_id else []))
    return page(tx, query, grants.c.seq, _grant, limit=limit, cursor=cursor)


def all_live(tx: Transaction) -> list[Grant]:
    return [_grant(row) for row in tx.execute(_ALL.where(_live(tx)).order_by(grants.c.seq))]


def move_to_scope(tx: Transaction, task_id: str, old: str, new: str) -> None:
    tx.execute(update(grants).where(grants.c.task_id == task_id, grants.c.scope == old).values(scope=new))


def count(tx: Transaction, task_id: str) -> int:
    query = select(func.count()).where(grants.c.task_id == task_id, _live(tx))
    return int(tx.execute(query).scalar_one())


def remove(tx: Transaction, grant_id: str) -> None:
    tx.execute(delete(grants).where(grants.c.id == grant_id))


def remove_all(tx: Transaction, task_id: str) -> int:
    """Returns how many had not expired."""
    removed = tx.execute(delete(grants).where(grants.c.task_id == task_id).returning(grants.c.expires_at))
    return sum(expires_at is None or expires_at > tx.now for expires_at in removed.scalars().all())
