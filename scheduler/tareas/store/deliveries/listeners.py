"""Rows of `listeners`: which beat receives from a chat service, and how that is going."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import select, update

from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import columns_for, upsert
from tareas.store.schema import listeners


@dataclass(frozen=True)
class Listener:
    channels: tuple[str, ...]
    connected: bool
    error: str | None


def hold(tx: Transaction, receiver: str, channels: tuple[str, ...], holder: str, lease: timedelta) -> bool:
    """Take or renew the lease. False while another holder has it."""
    values = {"channels": channels, "holder": holder, "lease_until": tx.now + lease}
    ours = listeners.c.holder == holder
    statement = (
        upsert(tx, listeners)
        .values(receiver=receiver, **values)
        .on_conflict_do_update(
            index_elements=["receiver"],
            set_=values | {"connected": listeners.c.connected & ours},
            where=ours | (listeners.c.lease_until <= tx.now),
        )
    )
    return tx.execute(statement.returning(listeners.c.holder)).first() is not None


def change(tx: Transaction, receiver: str, holder: str, **values: Any) -> None:
    ours = (listeners.c.receiver == receiver, listeners.c.holder == holder)
    tx.execute(update(listeners).where(*ours).values(values))


def cursor(tx: Transaction, receiver: str) -> str | None:
    return tx.execute(select(listeners.c.cursor).where(listeners.c.receiver == receiver)).scalar()


def alive(tx: Transaction) -> list[Listener]:
    query = select(*columns_for(Listener, listeners)).where(listeners.c.lease_until > tx.now)
    return [Listener(*row) for row in tx.execute(query)]
