"""What is stored of the config file's tasks."""

from dataclasses import dataclass

from sqlalchemy import delete, insert, select

from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import columns_for
from tareas.store.schema import finished_oneshots, tasks
from tareas.store.tasks.tasks import COLUMNS, StoredTask, stored


@dataclass(frozen=True, slots=True)
class ConfigRow:
    id: str
    name: str
    digest: str
    trusted: bool
    after_id: str | None
    config_path: str


def lock(tx: Transaction) -> list[ConfigRow]:
    query = select(*columns_for(ConfigRow, tasks)).where(tasks.c.config_path.is_not(None))
    return [ConfigRow(*row) for row in tx.execute(query.with_for_update())]


def lock_undeleted(tx: Transaction) -> list[tuple[StoredTask, str]]:
    """The former config tasks that a person has brought back, each with the file that it came from."""
    query = select(*COLUMNS, tasks.c.former_config_path).where(tasks.c.former_config_path.is_not(None))
    return [(stored(row), row.former_config_path) for row in tx.execute(query.with_for_update())]


def finished_marks(tx: Transaction) -> dict[str, str]:
    """The schedule of each one-shot of the config file that has had its run, by name."""
    return {row.name: row.schedule for row in tx.execute(select(finished_oneshots))}


def mark_finished(tx: Transaction, name: str, schedule: str) -> None:
    unmark(tx, name)
    tx.execute(insert(finished_oneshots), {"name": name, "schedule": schedule})


def unmark(tx: Transaction, name: str) -> None:
    tx.execute(delete(finished_oneshots).where(finished_oneshots.c.name == name))


def held(tx: Transaction) -> dict[str, str]:
    """The names of those that a reload holds, by id."""
    query = select(tasks.c.id, tasks.c.name).where(tasks.c.reload_hold.is_not(None)).order_by(tasks.c.seq)
    return {row.id: row.name for row in tx.execute(query)}
