"""Rows of `run_diffs`: what runs have changed, or asked to."""

import json
import zlib
from collections.abc import Iterable

from sqlalchemy import ColumnElement, delete, exists, insert, select

from tareas.records import Approval, Diff
from tareas.store.engine.database import Transaction
from tareas.store.schema import approvals, diffs


def put(tx: Transaction, run_id: str, diff: Diff) -> None:
    """It becomes the run's latest."""
    content = zlib.compress(json.dumps(diff.model_dump(exclude={"patch"})).encode(), 1)
    tx.execute(delete(diffs).where(diffs.c.run_id == run_id, diffs.c.digest == diff.digest))
    tx.execute(insert(diffs), {"run_id": run_id, "digest": diff.digest, "content": content})


def get(tx: Transaction, run_id: str, digest: str) -> Diff | None:
    return _latest(tx, diffs.c.run_id == run_id, diffs.c.digest == digest)


def latest(tx: Transaction, run_id: str) -> Diff | None:
    """An edit's diff belongs to its request, and would pass for all that the run has changed."""
    edits = (approvals.c.run_id == run_id, approvals.c.kind == "edit", approvals.c.digest == diffs.c.digest)
    return _latest(tx, diffs.c.run_id == run_id, ~exists().where(*edits))


def of_requests(tx: Transaction, requests: Iterable[Approval]) -> dict[str, Diff]:
    """By the request's id, for those that have one."""
    found = {each.id: get(tx, each.run_id, each.digest) for each in requests if each.run_id and each.digest}
    return {approval_id: diff for approval_id, diff in found.items() if diff}


def _latest(tx: Transaction, *where: ColumnElement[bool]) -> Diff | None:
    content = tx.execute(select(diffs.c.content).where(*where).order_by(diffs.c.seq.desc()).limit(1)).scalar()
    return Diff.model_validate(json.loads(zlib.decompress(content))) if content else None
