"""A run's journal."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, exists, func, insert, select, update

from tareas.records import SecretRequest, Step
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import columns_for, record
from tareas.store.runs.runs import StoredRun
from tareas.store.schema import runs, steps

_OF_RUN = steps.c.run_id == bindparam("of_run")
_AT = (steps.c.number == bindparam("at_number"), steps.c.position == bindparam("at_position"))
_READ = select(*columns_for(Step, steps)).where(_OF_RUN).order_by(steps.c.number, steps.c.position)
_READ_LAST = (
    _READ.order_by(None).order_by(steps.c.number.desc(), steps.c.position.desc()).limit(bindparam("last"))
)
_READ_ONE = _READ.where(*_AT)
_REPLIES = select(steps.c.number, steps.c.reply).where(_OF_RUN, steps.c.reply.is_not(None))
_IMAGES = select(steps.c.number, steps.c.position, steps.c.images).where(_OF_RUN, steps.c.images.is_not(None))
_WHOLE = select(func.coalesce(steps.c.whole_output, steps.c.output)).where(_OF_RUN, *_AT)
_RESULT = (
    *("status", "output", "exit_code", "finished_at"),
    *("left_running", "limit_passed", "error", "hosts_reached", "hosts_refused", "secret_requests"),
)
_INSERT = insert(steps)
_UPDATE = update(steps).where(_OF_RUN, *_AT)
_INTERRUPT = update(steps).where(_OF_RUN, steps.c.status == "started")


def of_run(tx: Transaction, run_id: str) -> list[Step]:
    return [record(Step, row) for row in tx.execute(_READ, {"of_run": run_id})]


def of_runs(tx: Transaction, run_ids: Sequence[str], *, last: int | None) -> dict[str, list[Step]]:
    if not last:
        return {run_id: of_run(tx, run_id) for run_id in run_ids}
    return {
        run_id: [record(Step, row) for row in tx.execute(_READ_LAST, {"of_run": run_id, "last": last})][::-1]
        for run_id in run_ids
    }


def at(tx: Transaction, run_id: str, number: int, position: int) -> Step | None:
    row = tx.execute(_READ_ONE, {"of_run": run_id, "at_number": number, "at_position": position}).first()
    return record(Step, row) if row else None


def replies(tx: Transaction, run_id: str) -> dict[int, str]:
    return {row.number: row.reply for row in tx.execute(_REPLIES, {"of_run": run_id})}


def images(tx: Transaction, run_id: str) -> dict[tuple[int, int], str]:
    return {(row.number, row.position): row.images for row in tx.execute(_IMAGES, {"of_run": run_id})}


def keep_images(tx: Transaction, run_id: str, step: Step, stored: str | None) -> None:
    if stored:
        place = {"of_run": run_id, "at_number": step.number, "at_position": step.position}
        tx.execute(_UPDATE, place | {"images": stored})


def add(tx: Transaction, run: StoredRun, step: Step, reply: str | None = None) -> None:
    tx.run(_INSERT, vars(step) | {"run_id": run.id, "attempt": run.attempt, "reply": reply})


def whole_output(tx: Transaction, run_id: str, number: int, position: int) -> str | None:
    return tx.execute(_WHOLE, {"of_run": run_id, "at_number": number, "at_position": position}).scalar()


def whole_outputs(tx: Transaction, run_id: str) -> dict[tuple[int, int], str]:
    """Of the steps whose `output` is cut."""
    query = select(steps.c.number, steps.c.position, steps.c.whole_output)
    rows = tx.execute(query.where(_OF_RUN, steps.c.whole_output.is_not(None)), {"of_run": run_id})
    return {(row.number, row.position): row.whole_output for row in rows}


def close(tx: Transaction, run_id: str, step: Step, whole_output: str | None = None) -> None:
    place: dict[str, Any] = {"of_run": run_id, "at_number": step.number, "at_position": step.position}
    result = {name: getattr(step, name) for name in _RESULT}
    tx.run(_UPDATE, place | result | {"whole_output": whole_output})


def keep_progress(
    tx: Transaction, run: StoredRun, step: Step, output: str, requests: Sequence[SecretRequest]
) -> None:
    """What a command has done so far. Once another worker may have read the step, it stays as it is."""
    cancelled = exists().where(runs.c.id == run.id, runs.c.status == "cancelled")
    still_open = (steps.c.status == "started") | ((steps.c.status == "interrupted") & cancelled)
    place = {"of_run": run.id, "at_number": step.number, "at_position": step.position}
    so_far = {"output": output, "secret_requests": requests}
    tx.execute(_UPDATE.where(steps.c.attempt == run.attempt, still_open), place | so_far)


def able_to_end(tx: Transaction, run_ids: Sequence[str]) -> dict[str, Step]:
    """For each run, its last precheck, verify or timed-out step.

    That step's output may be the run's output.
    """
    ending = steps.c.kind.in_(("precheck", "verify")) | (steps.c.status == "timeout")
    query = select(steps.c.run_id, *columns_for(Step, steps)).where(steps.c.run_id.in_(run_ids), ending)
    rows = tx.execute(query.order_by(steps.c.number, steps.c.position))
    return {row.run_id: record(Step, row) for row in rows}


def interrupt(tx: Transaction, run_id: str) -> None:
    """Mark what started and will never report back."""
    tx.execute(_INTERRUPT, {"of_run": run_id, "status": "interrupted", "finished_at": tx.now})
