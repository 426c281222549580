"""What the queries of every table have in common: ids, prefixes and pages."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import (
    ARRAY,
    BigInteger,
    Column,
    ColumnElement,
    Row,
    Select,
    Table,
    Text,
    any_,
    false,
    func,
    literal,
    literal_column,
    select,
)

from tareas.errors import InputError, NotFoundError
from tareas.records import Page
from tareas.store.engine.database import Transaction
from tareas.text import quoted

AnyRow = Row[*tuple[Any, ...]]
Item = TypeVar("Item")
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Scope:
    """The tasks that a caller can see. The empty scope sees all."""

    owner: str | None = None
    # A running task sees itself and the tasks that it made.
    task_id: str | None = None

    def filters(self, table: Table, task_id: Column[str]) -> list[ColumnElement[bool]]:
        filters = [] if self.owner is None else [table.c.owner == self.owner]
        if self.task_id:
            filters.append((task_id == self.task_id) | (table.c.parent_id == self.task_id))
        return filters


def columns_for(shape: Any, table: Table) -> list[Column[Any]]:
    """The table's columns that a class or record has as fields, in its order."""
    names = shape.model_fields if issubclass(shape, BaseModel) else shape.__annotations__
    return [table.c[name] for name in names if name in table.c]


def record(shape: type[Model], row: AnyRow) -> Model:
    return shape.model_construct(**row._mapping)


def upsert(tx: Transaction, table: Table) -> Any:
    """An insert that takes `on_conflict_do_update`, which each dialect has its own class for."""
    return import_module(f"sqlalchemy.dialects.{tx.connection.dialect.name}").insert(table)


def among(tx: Transaction, column: ColumnElement[Any], values: Collection[str | int]) -> ColumnElement[bool]:
    """As one parameter, since a statement can have only so many."""
    if tx.postgres:
        return column == any_(literal(list(values), ARRAY(BigInteger if column.key == "seq" else Text)))
    return column.in_(select(literal_column("value")).select_from(func.json_each(json.dumps(list(values)))))


def starts_with(column: Column[str], prefix: str) -> ColumnElement[bool]:
    prefix = prefix.strip().lower()
    if not re.fullmatch(r"[0-9a-f-]{1,36}", prefix):
        return false()
    return (column >= prefix) & (column < prefix + "g")


def only(rows: Sequence[AnyRow], noun: str, reference: str) -> AnyRow:
    if not rows:
        raise NotFoundError(f"No {noun} matches {quoted(reference)}.")
    if len(rows) > 1:
        ids = ", ".join(row.id for row in rows)
        raise InputError(f"{quoted(reference)} matches more than one {noun}. Use an id: {ids}.")
    return rows[0]


def position(limit: int, cursor: str | None) -> int | None:
    """Check `limit` and `cursor`, and return the row number that the cursor stands for."""
    if not isinstance(limit, int) or not 1 <= limit <= 10**9:
        raise InputError(f"limit: expected a whole number from 1 up, got {quoted(limit)}.")
    if cursor and not re.fullmatch(r"[0-9]{1,18}", cursor):
        raise InputError(f"cursor: expected the next_cursor of an earlier page, got {quoted(cursor)}.")
    return int(cursor) if cursor else None


def page(
    tx: Transaction,
    query: Select[*tuple[Any, ...]],
    seq: Column[int],
    make: Callable[[AnyRow], Item],
    *,
    limit: int,
    cursor: str | None,
    newest_first: bool = False,
) -> Page[Item]:
    if (place := position(limit, cursor)) is not None:
        query = query.where(seq < place if newest_first else seq > place)
    query = query.add_columns(seq.label("cursor")).order_by(seq.desc() if newest_first else seq)
    rows = tx.execute(query.limit(limit + 1)).all()
    following = str(rows[limit - 1].cursor) if len(rows) > limit else None
    return Page.model_construct(items=[make(row) for row in rows[:limit]], next_cursor=following)
