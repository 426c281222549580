"""Which troubles of the installation have been seen, and which of them were told."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import delete, insert, select

from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import columns_for
from tareas.store.schema import troubles


@dataclass(frozen=True)
class SeenTrouble:
    key: str
    title: str
    since: datetime
    over_since: datetime | None = None
    told: bool = False


def seen(tx: Transaction) -> dict[str, SeenTrouble]:
    return {row.key: SeenTrouble(*row) for row in tx.execute(select(*columns_for(SeenTrouble, troubles)))}


def replace_all(tx: Transaction, found: dict[str, SeenTrouble]) -> None:
    tx.execute(delete(troubles))
    if found:
        tx.execute(insert(troubles), [vars(trouble) for trouble in found.values()])
