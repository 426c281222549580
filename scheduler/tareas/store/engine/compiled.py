"""Runs a statement straight on the driver, with its values bound.

Through SQLAlchemy, the statements that every run needs would take a further tenth of a worker's time.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, Dialect, TypeDecorator, exc

Convert = Callable[[Any], Any]


class _Compiled(NamedTuple):
    sql: str
    constants: dict[str, Any]
    # The order of the values, for a driver that takes them by position.
    order: list[str] | None
    to_database: dict[str, Convert]
    from_database: dict[int, Convert]


@lru_cache(maxsize=512)
def _compile(dialect: Dialect, statement: Any, given: tuple[str, ...]) -> _Compiled:
    compiled = statement.compile(dialect=dialect, column_keys=list(given))
    binds = {name: bind for bind, name in compiled.bind_names.items()}
    columns = getattr(statement, "exported_columns", ())
    to = {name: bind.type.dialect_impl(dialect).bind_processor(dialect) for name, bind in binds.items()}
    back = [
        each.type.dialect_impl(dialect).result_processor(dialect, None)
        # PostgreSQL's driver converts the plain types itself.
        if dialect.name == "sqlite" or isinstance(each.type, TypeDecorator)
        else None
        for each in columns
    ]
    return _Compiled(
        compiled.string,
        {name: bind.value for name, bind in binds.items() if name not in given},
        compiled.positiontup,
        {name: convert for name, convert in to.items() if convert},
        {at: convert for at, convert in enumerate(back) if convert},
    )


def run(connection: Connection, statement: Any, values: Mapping[str, Any]) -> list[Any] | None:
    """Returns the first row, if there is one."""
    dialect = connection.dialect
    compiled = _compile(dialect, statement, tuple(values))
    bound = {**compiled.constants, **values}
    for name, convert in compiled.to_database.items():
        bound[name] = convert(bound[name])
    driver: Any = connection.connection.driver_connection
    try:
        # A cursor that is given the same statement again keeps its converters for each value and column.
        cursors = connection.info.setdefault("cursors", {})
        cursor = cursors.get(compiled.sql) or cursors.setdefault(compiled.sql, driver.cursor())
        cursor.execute(compiled.sql, [bound[name] for name in compiled.order] if compiled.order else bound)
        rows = cursor.fetchall() if len(getattr(statement, "exported_columns", ())) else None
    except dialect.loaded_dbapi.Error as error:
        if broken := dialect.is_disconnect(error, driver, None):
            connection.invalidate()
        raise exc.DBAPIError.instance(
            None, None, error, dialect.loaded_dbapi.Error, connection_invalidated=broken
        ) from None
    if not rows:
        return None
    row = list(rows[0])
    for at, convert in compiled.from_database.items():
        row[at] = convert(row[at])
    return row
