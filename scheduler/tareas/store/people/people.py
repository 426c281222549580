import uuid
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import delete, insert, select, update

from tareas.records import PersonRole, Record
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import columns_for, record
from tareas.store.people import reading
from tareas.store.schema import people


class Person(Record):
    name: str
    role: PersonRole
    telegram: str | None = Field(description="Their own id in Telegram.")
    slack: str | None = Field(description="Their own id in Slack.")
    created_at: datetime


_ALL = select(*columns_for(Person, people))


def everyone(tx: Transaction) -> list[Person]:
    return [record(Person, row) for row in tx.execute(_ALL.order_by(people.c.created_at, people.c.name))]


def with_token(tx: Transaction, token_hash: str) -> Person | None:
    row = tx.execute(_ALL.where(people.c.token_hash == token_hash)).first()
    return record(Person, row) if row else None


def add(tx: Transaction, person: Person, token_hash: str) -> None:
    tx.execute(insert(people), vars(person) | {"id": str(uuid.uuid4()), "token_hash": token_hash})


def change(tx: Transaction, name: str, **values: Any) -> None:
    tx.execute(update(people).where(people.c.name == name).values(values))


def remove(tx: Transaction, name: str) -> None:
    tx.execute(delete(people).where(people.c.name == name))
    reading.forget(tx, name)
