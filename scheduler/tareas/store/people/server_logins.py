"""Rows of `server_logins`: what the MCP SDK stores about a login, under the SDK's own keys."""

from datetime import timedelta

from sqlalchemy import ColumnElement, delete, select, update

from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import upsert
from tareas.store.schema import server_logins

_COLUMN = server_logins.c


def get(tx: Transaction, key: str) -> str | None:
    return tx.execute(select(_COLUMN.value).where(_COLUMN.key == key, _unexpired(tx))).scalar()


def values_of(tx: Transaction, servers: list[str]) -> list[str]:
    return list(
        tx.execute(select(_COLUMN.value).where(_COLUMN.server.in_(servers), _unexpired(tx))).scalars()
    )


def swap(
    tx: Transaction, server: str, key: str, expected: str | None, value: str | None, ttl_secs: int | None
) -> bool:
    """Stores `value` only if the key still has `expected`. None is no row."""
    tx.execute(delete(server_logins).where(_COLUMN.expires_at <= tx.now))
    new = {"value": value, "expires_at": None if ttl_secs is None else tx.now + timedelta(seconds=ttl_secs)}
    unchanged = (_COLUMN.key == key, _COLUMN.value == expected)
    if expected is None:
        statement = upsert(tx, server_logins).values(key=key, server=server, **new).on_conflict_do_nothing()
    elif value is None:
        statement = delete(server_logins).where(*unchanged)
    else:
        statement = update(server_logins).where(*unchanged).values(new)
    return tx.execute(statement.returning(_COLUMN.key)).first() is not None


def remove(tx: Transaction, server: str) -> None:
    tx.execute(delete(server_logins).where(_COLUMN.server == server))


def _unexpired(tx: Transaction) -> ColumnElement[bool]:
    return _COLUMN.expires_at.is_(None) | (_COLUMN.expires_at > tx.now)
