"""A backup knows nothing of what happened after it, so what may already have run waits for a person."""

from contextlib import suppress

from tareas.errors import ConflictError
from tareas.operations.context import Context
from tareas.operations.definitions import definitions, pausing
from tareas.operations.permissions import Permission
from tareas.operations.runs import endings
from tareas.records import Record
from tareas.store.deliveries import deliveries
from tareas.store.engine.database import Transaction
from tareas.store.ledger import audit
from tareas.store.runs import runs, steps
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.store.upkeep import allowances, restores
from tareas.store.upkeep.allowances import Allowed, Present
from tareas.store.upkeep.restores import PausedTask
from tareas.task import guards
from tareas.text import clip

WHY_PAUSED = "A restore paused it, since it may have run or changed after the backup. Check, and resume it."
_WHY_HELD = "It may have run after the backup. Resume its task to let it go on, or cancel it."
_WHY_CANCELLED = "A restore cancelled it, since it may have run after the backup. Ask again if it did not."
_WHY_OVERTAKEN = "A restore cancelled it, since it had ended or gone on after the backup."
_WHY_ASKED = "This request was restored from a backup, and may already have been answered and carried out."


class Waiting(Record):
    tasks: list[PausedTask]
    runs: int
    requests: int


class Resumed(Record):
    resumed: list[PausedTask]
    waiting: list[PausedTask]


def allow_no_more(ctx: Context, tx: Transaction, present: Present) -> Allowed | None:
    """Ends what the backup allows and the replaced database did not, and returns that. Call before `hold`."""
    if not allowances.share_a_past(tx, present):
        return None
    before = allowances.allowed(tx)
    allowances.keep_people_and_receipts(tx, present)
    allowances.limit_grants(tx, present)
    allowances.limit_webhooks(tx, present)
    allowances.limit_removed(tx, present)
    for loaded in allowances.every_task(tx):
        _limit_task(ctx, tx, loaded, present.tasks.get(loaded.id))
    after = allowances.allowed(tx)
    names, granted = {person.name for person in after.people}, {grant.id for grant in after.grants}
    trusted, hooked = {task.id for task in after.trusted}, {task.id for task in after.webhooks}
    rules = {(each.task_id, each.rule) for each in after.rules}
    ended = Allowed(
        people=[person for person in before.people if person.name not in names],
        grants=[grant for grant in before.grants if grant.id not in granted],
        rules=[each for each in before.rules if (each.task_id, each.rule) not in rules],
        trusted=[task for task in before.trusted if task.id not in trusted],
        webhooks=[task for task in before.webhooks if task.id not in hooked],
    )
    # The events that told of this were in the replaced audit trail.
    for person in ended.people:
        ctx.audit(tx, "person removed", "", "", f"{person.name}: role {person.role}")
    for grant in ended.grants:
        ctx.audit(tx, "revoked", grant.task_id, grant.task_name, clip(grant.command, 4000))
    for task in ended.webhooks:
        ctx.audit(tx, "webhook removed", task.id, task.name)
    for run_id in present.overtaken:
        _cancel(ctx, tx, run_id, _WHY_OVERTAKEN)
    return ended


def _limit_task(ctx: Context, tx: Transaction, task: StoredTask, now: StoredTask | None) -> None:
    """`now` is the same task in the replaced database."""
    allow = tuple(rule for rule in task.options.allow if now and rule in now.options.allow)
    limited = task.definition().model_copy(update={"allow": allow})
    # Trust that was kept only behind a newer guard, such as the sandbox, does not hold without it.
    trusted = bool(task.trusted and now and now.trusted and not guards.taken_off(now.definition(), limited))
    if allow != task.options.allow:
        definitions.redefine(ctx, tx, task, limited, drop_grants=False)
    if trusted != task.trusted:
        tasks.change(tx, task.id, trusted=False)
        runs.distrust(tx, task.id)
        ctx.audit(tx, "untrusted", task.id, task.name)
    same = now and (now.digest, now.after_id, trusted) == (task.digest, task.after_id, task.trusted)
    if not same or (now and now.paused_at not in (None, task.paused_at)):
        ctx.audit(tx, restores.ROLLED_BACK, task.id, task.name, "It was changed after the backup.")


def _cancel(ctx: Context, tx: Transaction, run_id: str, why: str) -> None:
    task, run = runs.lock(tx, run_id)
    if run and not run.finished_at:
        endings.finish(ctx, tx, task, run, endings.Ending("cancelled", why))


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
        _cancel(ctx, tx, run_id, _WHY_CANCELLED)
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
