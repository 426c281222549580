"""Brings a database up to the present schema."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from tareas.errors import UnavailableError
from tareas.store.engine.database import Database, Purpose, Transaction

HEAD = "0032"
VERSION_TABLE = "tareas_version"


class NewerFormatError(Exception):
    """Its argument is the format."""


def migrate(database: Database) -> None:
    with database.read() as tx:
        if revision(tx.connection) == HEAD:
            return
    # Before the write lock is taken: on PostgreSQL a transaction may not stand idle for long.
    import alembic.command  # noqa: F401

    with database.write() as tx:
        migrate_within(tx, database.label)


def migrate_within(tx: Transaction, label: str) -> None:
    tx.lock_all(Purpose.MIGRATE)
    try:
        upgrade(tx.connection)
    except NewerFormatError as found:
        raise UnavailableError(
            f"The database {label} has format {found}, from a newer Tareas. Upgrade this one."
        ) from None


def upgrade(connection: Connection) -> None:
    if (found := revision(connection)) == HEAD:
        return

    # Alembic takes longer to import than most commands take to run.
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    if found and found not in {
        script.revision for script in ScriptDirectory.from_config(config).walk_revisions()
    }:
        raise NewerFormatError(found)
    config.attributes["connection"] = connection
    command.upgrade(config, "head")


def revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.execute(text(f"SELECT version_num FROM {VERSION_TABLE}")).scalar()
