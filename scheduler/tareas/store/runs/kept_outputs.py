"""The rows of `snapshots` that mark a finished run's precheck output as kept for a later run."""

from sqlalchemy import ColumnElement, and_, delete, exists, insert, select, update

from tareas.records import Step
from tareas.store.engine.database import Transaction
from tareas.store.runs.runs import StoredRun
from tareas.store.schema import IS_KEPT, NO_TRIAL, approvals, runs, snapshots, steps
from tareas.text.cut_output import SHOWN_AT_EACH_END

_LENT_TO, _DENIED = snapshots.c.digest, snapshots.c.changes
_PRECHECK = and_(steps.c.number == 0, steps.c.position == 1)
_SOURCES = snapshots.join(runs, runs.c.id == snapshots.c.run_id).join(
    steps, and_(steps.c.run_id == runs.c.id, _PRECHECK)
)
_DECIDE_WHO_GETS_IT = ("cause", "has_input", "from_webhook", "vouched", "trusted")


def keep(tx: Transaction, run: StoredRun, precheck: Step, denied: str | None) -> None:
    """It waits for as long as `denied` is denied to its task, and replaces any that is just the same."""
    replaced = [run.id]
    # A longer output may have lost its middle, and so only seem to equal another.
    if len(precheck.output or "") < SHOWN_AT_EACH_END:
        same = (
            *(steps.c.text == precheck.text, steps.c.output == precheck.output),
            *(runs.c[name] == getattr(run, name) for name in _DECIDE_WHO_GETS_IT),
        )
        query = select(runs.c.id).select_from(_SOURCES).where(snapshots.c.task_id == run.task_id, IS_KEPT)
        replaced += tx.execute(query.where(*same)).scalars()
    tx.execute(delete(snapshots).where(snapshots.c.run_id.in_(replaced)))
    row = {"run_id": run.id, "task_id": run.task_id, "baseline": False, "taken_at": tx.now}
    tx.execute(
        insert(snapshots), row | {"verdict": "kept", "digest": "", "changes": denied or "", "content": b""}
    )


def open_to(tx: Transaction, run: StoredRun, limit: int) -> list[str]:
    """The ids of the runs whose output it may be given, oldest first."""
    other = runs.alias()
    in_use = exists().where(other.c.id == _LENT_TO, other.c.finished_at.is_(None))
    still_denied = exists().where(
        approvals.c.task_id == run.task_id, approvals.c.denied_until > tx.now, approvals.c.command == _DENIED
    )
    query = select(runs.c.id).select_from(_SOURCES)
    query = query.where(snapshots.c.task_id == run.task_id, IS_KEPT, ~in_use, ~still_denied)
    # A precheck may print its input, which must not reach a run that is trusted more.
    if not run.from_webhook:
        query = query.where(~runs.c.from_webhook)
    if run.vouched:
        query = query.where(runs.c.vouched)
    # A trial's input is made up, and must not be taken for a real one.
    if run.has_input:
        query = query.where(NO_TRIAL | ~runs.c.has_input)
    # Another precheck may be a draft that was only tried, or one that nobody trusted.
    own = select(steps.c.text).where(steps.c.run_id == run.id, _PRECHECK).correlate(None).scalar_subquery()
    query = query.where((steps.c.text == own) | (NO_TRIAL & runs.c.trusted if run.trusted else NO_TRIAL))
    return [*tx.execute(query.order_by(runs.c.seq).limit(limit)).scalars()]


def lend(tx: Transaction, run_ids: list[str], to: StoredRun) -> None:
    """No other run is given them until that one has ended."""
    tx.execute(update(snapshots).where(snapshots.c.run_id.in_(run_ids), IS_KEPT).values({_LENT_TO: to.id}))


def _lent_to(run: StoredRun) -> ColumnElement[bool]:
    return and_(snapshots.c.task_id == run.task_id, IS_KEPT, snapshots.c.digest == run.id)


def take_back(tx: Transaction, run: StoredRun, denied: str | None) -> None:
    tx.execute(update(snapshots).where(_lent_to(run)).values({_LENT_TO: "", _DENIED: denied or ""}))


def drop_lent(tx: Transaction, run: StoredRun) -> None:
    tx.execute(delete(snapshots).where(_lent_to(run)))


def still_denied_in(tx: Transaction, run: StoredRun) -> str | None:
    """Something that the run was denied, and that is denied for a time."""
    denied = select(steps.c.text).where(steps.c.run_id == run.id, steps.c.status == "denied")
    query = select(approvals.c.command).where(
        approvals.c.task_id == run.task_id, approvals.c.denied_until > tx.now, approvals.c.command.in_(denied)
    )
    return tx.execute(query.order_by(approvals.c.denied_until.desc()).limit(1)).scalar()
