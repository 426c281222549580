"""Asking to apply what a run has changed, and keeping what became of it. The caller holds the task's lock."""

from tareas.changes import wording
from tareas.errors import ConflictError, InputError
from tareas.operations.approvals.approval_requests import Request, ask_for_run
from tareas.operations.approvals.permits import Action, Ruling
from tareas.operations.context import Context
from tareas.records import Approval, Diff
from tareas.records.diff import DiffStatus
from tareas.store.approvals import approvals
from tareas.store.engine.database import Transaction
from tareas.store.runs import diffs
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks.tasks import StoredTask
from tareas.text import short

MOST_FILES = 2000


def ask(
    ctx: Context,
    tx: Transaction,
    task: StoredTask,
    run: StoredRun,
    step: int,
    position: int,
    diff: Diff,
    reason: str | None = None,
) -> None:
    """Parks the run. A revised change takes a new place in the journal."""
    if len(diff.files) > MOST_FILES:
        raise InputError(
            f"The run changed {len(diff.files):,} files, and one request can show {MOST_FILES:,}. "
            "Have it change fewer, or remove what it builds before it ends."
        )
    earlier = decision(tx, run, step, position)
    if earlier and (earlier.status, earlier.digest) != ("pending", diff.digest):
        raise ConflictError(f"Request {short(earlier.id)} was already made at this step of the run.")
    action = Action("changes", "\n".join(wording.summary(diff, wording.FEW_FILES)))
    request = Request(step, position, action, Ruling(once_only=True), reason, run.options.workdir, diff)
    ask_for_run(ctx, tx, task, run, [request], None)


def decision(tx: Transaction, run: StoredRun, step: int, position: int) -> Approval | None:
    """An approval covers only the change that has its `digest`."""
    return approvals.at(tx, run.id, step, position)


def record(
    tx: Transaction,
    run: StoredRun,
    diff: Diff,
    status: DiffStatus,
    problem: str | None = None,
) -> None:
    diffs.put(tx, run.id, diff.model_copy(update={"status": status, "problem": problem}))


def stored(tx: Transaction, run_id: str, digest: str) -> Diff | None:
    return diffs.get(tx, run_id, digest)
