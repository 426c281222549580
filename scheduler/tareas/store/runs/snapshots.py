"""Rows of `snapshots`."""

from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, case, delete, exists, insert, select, update

from tareas.store.engine.database import Transaction
from tareas.store.runs.runs import StoredRun
from tareas.store.schema import IS_KEPT, runs, snapshots


class Comparison(NamedTuple):
    verdict: Literal["first", "changed", "unchanged"]
    changes: str = ""


class Baseline(NamedTuple):
    digest: str
    content: bytes | None


def _baseline_of(task_id: str) -> ColumnElement[bool]:
    return (snapshots.c.task_id == task_id) & snapshots.c.baseline


def baseline(tx: Transaction, run: StoredRun, digest: str) -> Baseline | None:
    """Its content, which can be large, is read only if it differs from `digest`.

    A precheck may print its input, so what a run with a webhook's text saw is read only by another such run.
    """
    wanted = snapshots.c.digest != digest
    if not run.from_webhook:
        wanted &= ~exists().where(runs.c.id == snapshots.c.run_id, runs.c.from_webhook)
    content = case((wanted, snapshots.c.content))
    row = tx.execute(select(snapshots.c.digest, content).where(_baseline_of(run.task_id))).first()
    return Baseline(*row) if row else None


def put(tx: Transaction, run: StoredRun, digest: str, content: bytes, found: Comparison) -> None:
    # A commit can succeed although its answer was lost, and is then repeated.
    tx.execute(delete(snapshots).where(snapshots.c.run_id == run.id))
    row = {"run_id": run.id, "task_id": run.task_id, "baseline": False, "taken_at": tx.now}
    tx.execute(insert(snapshots), row | {"digest": digest, "content": content} | found._asdict())


def comparison(tx: Transaction, run_id: str) -> Comparison:
    query = select(snapshots.c.verdict, snapshots.c.changes).where(snapshots.c.run_id == run_id)
    return Comparison(*tx.execute(query).one())


def make_baseline(tx: Transaction, run: StoredRun) -> None:
    """Make this run's snapshot the one that later runs compare with.

    If an overlapping run has stored a newer baseline, keep that, or its changes would be reported twice.
    """
    # An unchanged one has no content. Its run went on only for an output that was kept.
    own = (snapshots.c.run_id == run.id) & (snapshots.c.verdict != "unchanged")
    present = _baseline_of(run.task_id)
    taken_at, standing = (
        tx.execute(select(snapshots.c.taken_at).where(which)).scalar() for which in (own, present)
    )
    if taken_at is None or (standing and taken_at < standing <= tx.now):
        drop(tx, run.id)
    else:
        forget_baseline(tx, run.task_id)
        tx.execute(update(snapshots).where(own).values(baseline=True, changes=""))


def drop(tx: Transaction, run_id: str) -> None:
    """Delete the run's snapshot, unless it has become the baseline or marks a kept output."""
    tx.execute(delete(snapshots).where(snapshots.c.run_id == run_id, ~snapshots.c.baseline, ~IS_KEPT))


def forget_baseline(tx: Transaction, task_id: str) -> None:
    tx.execute(delete(snapshots).where(_baseline_of(task_id)))
