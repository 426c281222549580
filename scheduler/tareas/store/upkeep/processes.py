"""Which beats and workers are alive."""

import json
from dataclasses import dataclass, field, fields, replace
from datetime import timedelta
from typing import Literal

from sqlalchemy import delete, select

from tareas.records import Process
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import upsert
from tareas.store.schema import processes


@dataclass(frozen=True)
class Presence:
    id: str
    role: Literal["beat", "worker"]
    name: str
    patience: timedelta
    queues: tuple[str, ...] = ()
    host: str | None = None
    config_path: str | None = None
    config_digest: str | None = None
    warning: str | None = None
    model: str | None = None
    max_daily_tokens: int | None = None
    max_daily_cost: float | None = None
    broker_trouble: str | None = None
    config_troubles: tuple[str, ...] = ()
    # The cause for each of a beat's jobs that keeps failing.
    failing_jobs: dict[str, str] = field(default_factory=dict)
    # Its code has been replaced on disk.
    outdated: bool = False


def announce(tx: Transaction, presence: Presence) -> None:
    row = {name: value for name, value in vars(presence).items() if name in processes.c}
    row |= {"seen_at": tx.now, "silent_at": tx.now + presence.patience, "queues": " ".join(presence.queues)}
    row["failing_jobs"] = json.dumps(presence.failing_jobs)
    # Every child of a prefork worker announces the same row.
    tx.execute(upsert(tx, processes).values(row).on_conflict_do_update(index_elements=["id"], set_=row))


def withdraw(tx: Transaction, process_id: str) -> None:
    tx.execute(delete(processes).where(processes.c.id == process_id))


def alive(tx: Transaction, role: str) -> list[Process]:
    query = select(processes).where(processes.c.role == role, processes.c.silent_at > tx.now)
    rows = tx.execute(query.order_by(processes.c.name))
    return [Process.model_validate({**row._mapping, "queues": row.queues.split()}) for row in rows]


def hosts_and_queues(tx: Transaction) -> set[tuple[str | None, str]]:
    """Each host that has a live worker, with each queue that is served there."""
    return {(worker.host, queue) for worker in alive(tx, "worker") for queue in worker.queues}


def everyone(tx: Transaction) -> list[Presence]:
    """What each live process has announced."""
    names = [each.name for each in fields(Presence) if each.name in processes.c]
    rows = tx.execute(select(processes).where(processes.c.silent_at > tx.now).order_by(processes.c.name))
    return [
        replace(
            Presence(**{name: row._mapping[name] for name in names}, patience=row.silent_at - tx.now),
            queues=tuple(row.queues.split()),
            failing_jobs=json.loads(row.failing_jobs or "{}"),
        )
        for row in rows
    ]
