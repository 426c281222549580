"""Who a chat's sender is. Each service that has senders has a column of its own in `people`."""

from typing import NamedTuple

from sqlalchemy import select

from tareas.records import PersonRole
from tareas.store.engine.database import Transaction
from tareas.store.schema import people


class Sender(NamedTuple):
    name: str
    role: PersonRole


def find(tx: Transaction, kind: str, sender: str) -> Sender | None:
    row = tx.execute(select(people.c.name, people.c.role).where(people.c[kind] == sender)).first()
    return Sender(*row) if row else None


def are_missing(tx: Transaction, kind: str) -> bool:
    """The service has senders, and nobody is known as one."""
    return kind in people.c and not tx.execute(select(people.c.id).where(people.c[kind].is_not(None))).first()
