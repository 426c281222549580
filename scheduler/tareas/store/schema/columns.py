"""Column types that behave the same on SQLite and PostgreSQL."""

import json
import re
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import BigInteger, DateTime, Dialect, Integer, String, Text, TypeDecorator
from sqlalchemy.types import TypeEngine

from tareas.records import Record

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

# Byte order lets a prefix of an id be looked up as a range of its index.
Id = String().with_variant(String(collation="C"), "postgresql")
Serial = BigInteger().with_variant(Integer(), "sqlite")


def instant_text(value: datetime) -> str:
    """UTC text of a fixed width, which sorts as time does."""
    return value.astimezone(UTC).isoformat(" ", "microseconds")


class Instant(TypeDecorator[datetime]):
    """An aware time, read back in UTC. SQLAlchemy's own type drops the offset on SQLite."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        return Text() if dialect.name == "sqlite" else DateTime(timezone=True)

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | str | None:
        return instant_text(value) if value and dialect.name == "sqlite" else value

    def process_result_value(self, value: Any, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        try:
            instant = value if isinstance(value, datetime) else datetime.fromisoformat(value)
        except (TypeError, ValueError):
            # SQLite stores anything, and one damaged cell must not hide the other rows of a result.
            return None
        return instant.astimezone(UTC) if instant.tzinfo else instant.replace(tzinfo=UTC)


class Prose(TypeDecorator[str]):
    """Text from outside, with the characters replaced that a database would refuse."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else UNSTORABLE.sub("\ufffd", value)


class Texts(TypeDecorator[tuple[str, ...]]):
    """A short list, as JSON. An empty one is null."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: tuple[str, ...] | None, dialect: Dialect) -> str | None:
        return json.dumps(value) if value else None

    def process_result_value(self, value: Any, dialect: Dialect) -> tuple[str, ...]:
        return tuple(json.loads(value)) if value else ()


class Records(TypeDecorator[tuple[Record, ...]]):
    """A list of records of one shape, as JSON. An empty list is null."""

    impl = Text
    cache_ok = True

    def __init__(self, shape: type[Record]) -> None:
        super().__init__()
        self.shape = shape

    def process_bind_param(self, value: tuple[Record, ...] | None, dialect: Dialect) -> str | None:
        return json.dumps([each.model_dump(exclude_defaults=True) for each in value]) if value else None

    def process_result_value(self, value: Any, dialect: Dialect) -> tuple[Record, ...]:
        return tuple(map(self.shape.model_validate, json.loads(value))) if value else ()
