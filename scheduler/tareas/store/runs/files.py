"""The files that runs have attached."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from sqlalchemy import delete, insert, select

from tareas.records import File, Run
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import among
from tareas.store.schema import files

AnyRun = TypeVar("AnyRun", bound=Run)


def of_run(tx: Transaction, run_id: str) -> list[File]:
    return of_runs(tx, [run_id])[run_id]


def of_runs(tx: Transaction, run_ids: Sequence[str]) -> defaultdict[str, list[File]]:
    found = defaultdict(list)
    query = select(files.c.run_id, files.c.name, files.c.size).order_by(files.c.run_id, files.c.name)
    for row in tx.execute(query.where(among(tx, files.c.run_id, run_ids))) if run_ids else ():
        found[row.run_id].append(File(name=row.name, size=row.size))
    return found


def added_to(tx: Transaction, runs: Sequence[AnyRun]) -> list[AnyRun]:
    """The runs with their `files`, which a run's own row does not hold."""
    found = of_runs(tx, [run.id for run in runs])
    return [run.model_copy(update={"files": found[run.id]}) if run.id in found else run for run in runs]


def put(tx: Transaction, run_id: str, name: str, data: bytes) -> None:
    tx.execute(delete(files).where(files.c.run_id == run_id, files.c.name == name))
    tx.execute(insert(files), {"run_id": run_id, "name": name, "size": len(data), "content": data})


def content(tx: Transaction, run_id: str, name: str) -> bytes | None:
    return tx.execute(select(files.c.content).where(files.c.run_id == run_id, files.c.name == name)).scalar()
