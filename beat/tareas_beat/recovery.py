"""Hands on the runs of workers that have stopped renewing their leases."""

import logging

from tareas.errors import UnavailableError
from tareas.logs import Trouble
from tareas.operations import endings
from tareas.operations.context import Context
from tareas.store import runs, steps

log = logging.getLogger(__name__)

MOST_CRASHES = 3
_BATCH = 500


def recover_lapsed(ctx: Context, trouble: Trouble) -> bool:
    with ctx.db.read() as tx:
        lapsed = runs.lapsed_ids(tx, _BATCH)
    recovered = False
    for run_id in lapsed:
        try:
            recovered |= _recover(ctx, run_id)
        except UnavailableError:
            raise
        except Exception as error:
            trouble.report(error)
    return recovered


def _recover(ctx: Context, run_id: str) -> bool:
    with ctx.db.write() as tx:
        task, run = runs.lock(tx, run_id)
        if not (run and run.lease_until and run.lease_until <= tx.now):
            return False
        crashes = run.crashes + 1
        # The time since the last renewal was not work, and must not count against the timeout.
        worked = run.worked_secs + runs.seconds_worked(run, run.renewed_at or tx.now)
        run = runs.move(tx, run, "running", crashes=crashes, worked_secs=worked, claimed_at=None)
        if crashes < MOST_CRASHES:
            reason = f"Its worker {run.worker} was lost, so another resumes it."
            steps.interrupt(tx, run.id)
            runs.move(tx, run, "queued", reason=reason)
        else:
            reason = f"Its worker crashed or froze {crashes} times, so it is not tried again."
            endings.finish(ctx, tx, task, run, endings.Ending("failed", reason))
    log.warning("%s: %s", run.task_name, reason, extra={"run_id": run.id})
    return True
