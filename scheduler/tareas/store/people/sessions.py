from datetime import datetime

from sqlalchemy import delete, insert, select

from tareas.store.engine.database import Transaction
from tareas.store.schema import sessions


def add(tx: Transaction, session_hash: str, token_hash: str, expires_at: datetime) -> None:
    tx.execute(insert(sessions), {"hash": session_hash, "token_hash": token_hash, "expires_at": expires_at})


def token_hash_of(tx: Transaction, session_hash: str) -> str | None:
    """None for a session that has ended."""
    alive = (sessions.c.hash == session_hash) & (sessions.c.expires_at > tx.now)
    found: str | None = tx.execute(select(sessions.c.token_hash).where(alive)).scalar()
    return found


def remove(tx: Transaction, session_hash: str) -> None:
    tx.execute(delete(sessions).where(sessions.c.hash == session_hash))
