"""Which waiting runs a later slot's precheck can show to be needless."""

from tareas.operations.approvals.kinds import kind_of
from tareas.operations.runs import kept_outputs
from tareas.rules.looking import only_looks
from tareas.store.approvals import approvals
from tareas.store.engine.database import Transaction
from tareas.store.runs import runs, steps
from tareas.store.runs.runs import StoredRun


def waiting_on_same_finding(tx: Transaction, slot: StoredRun) -> list[StoredRun]:
    """The earlier runs that wait to act on what the same precheck found."""
    # A run has got past its precheck if it asks about a later step.
    about_to_act = {
        each.run_id
        for each in approvals.pending_of_task(tx, slot.task_id)
        if each.run_id
        and each.step
        and not kind_of(each).follows_the_work
        and each.command != slot.options.verify
    }
    found = runs.by_id(tx, about_to_act).values() if about_to_act else ()
    return [run for run in found if run.status == "waiting" and _looked_at_the_same(run, slot)]


def holds_items(tx: Transaction, run: StoredRun) -> bool:
    """Whether its precheck printed something that it may have marked as seen, as one for new mail does.

    That precheck would find nothing next time though the work is still to do, and would use up newer items.
    """
    return any(map(kept_outputs.holds_items, steps.of_run(tx, run.id)))


def may_keep_marks(run: StoredRun) -> bool:
    return not only_looks(run.options.precheck or "")


def _looked_at_the_same(run: StoredRun, slot: StoredRun) -> bool:
    # A run that was given an input or a message has work that a slot's precheck knows nothing of.
    is_plain = run.cause in ("schedule", "manual", "retry") and not run.has_input
    then, now = ((each.precheck, each.workdir, each.variables) for each in (run.options, slot.options))
    return is_plain and then == now and run.created_at < slot.created_at
