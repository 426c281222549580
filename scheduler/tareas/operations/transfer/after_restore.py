"""A backup knows nothing of what happened after it, so what may already have run waits for a person."""

from contextlib import suppress

from tareas.errors import ConflictError
from tareas.operations.context import Context
from tareas.operations.definitions import pausing
from tareas.operations.permissions import Permission
from tareas.operations.runs import endings
from tareas.records import Record
from tareas.store.deliveries import deliveries
from tareas.store.engine.database import Transaction
from tareas.store.ledger import audit
from tareas.store.runs import runs, steps
from tareas.store.tasks import tasks
from tareas.store.upkeep import restores
from tareas.store.upkeep.restores import PausedTask

WHY_PAUSED = "A restore paused it, since it may have run after the backup. Check that, and then resume it."
_WHY_HELD = "It may have run after the backup. Resume its task to let it go on, or cancel it."
_WHY_CANCELLED = "A restore cancelled it, since it may have run after the backup. Ask again if it did not."
_WHY_ASKED = "This request was restored from a backup, and may already have been answered and carried out."


class Waiting(Record):
    tasks: list[PausedTask]
    runs: int
    requests: int


class Resumed(Record):
    resumed: list[PausedTask]
    waiting: list[PausedTask]


def hold(ctx: Context, tx: Transaction) -> Waiting:
    """In the transaction that loads the backup, so that no beat sees anything before it is held."""
    restores.record(tx)
    for run in restores.running(tx):
        # The time since the backup was not work, and must not count against the timeout.
        worked = run.worked_secs + runs.seconds_worked(run, run.renewed_at or run.claimed_at or tx.now)
        steps.interrupt(tx, run.id)
        runs.move(tx, run, "queued", worked_secs=worked)
    # Nobody can resume the hidden task that carries a message's run, and nobody still watches a trial.
    for run_id in restores.queued_for_people(tx):
        task, queued = runs.lock(tx, run_id)
        if queued:
            endings.finish(ctx, tx, task, queued, endings.Ending("cancelled", _WHY_CANCELLED))
    paused = restores.pause_tasks(tx)
    if paused:
        audit.add(tx, [ctx.event(tx, "paused", task.id, task.name, "by a restore") for task in paused])
    held, asked = restores.hold_queued(tx, _WHY_HELD), restores.ask_anew(tx, _WHY_ASKED)
    restores.void_buttons(tx)
    for task_id in restores.asking_task_ids(tx):
        deliveries.outdate_all(tx, task_id)
    return Waiting(tasks=paused, runs=held, requests=asked)


def resume_repeating(ctx: Context) -> Resumed:
    """Repeats nothing: a task whose runs are counted, or that had an unfinished run, is left to a person."""
    ctx.require(Permission.BACK_UP)
    with ctx.db.read() as tx:
        ids = restores.safe_to_resume(tx)
    resumed = []
    for task_id in ids:
        # A damaged task stays among those that wait.
        with suppress(ConflictError), ctx.db.write() as tx:
            task = tasks.lock(tx, task_id)
            if task and task.paused_at in restores.times(tx) and not task.options.max_runs:
                pausing.resume(ctx, tx, task)
                resumed.append(PausedTask(id=task.id, name=task.name))
    with ctx.db.read() as tx:
        return Resumed(resumed=resumed, waiting=restores.waiting_tasks(tx))
