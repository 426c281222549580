"""Hands on the runs of workers that have stopped renewing their leases."""

import logging
import math
import time
from datetime import datetime

from tareas.operations.context import Context
from tareas.operations.runs import endings
from tareas.service.logs import ErrorLog
from tareas.store.runs import runs, steps
from tareas_beat.jobs.batches import BATCH, apply_to_each

log = logging.getLogger(__name__)

MOST_CRASHES = 3
# A worker whose renewal has failed tries again twice a second.
_AFTER_OUTAGE_SECS = 3.0
_SMALLEST_STEP_SECS = 1.0


class Grace:
    """Time for healthy workers to renew, after something that makes every lease lapse at once."""

    def __init__(self, lease_secs: float) -> None:
        # Workers renew four times in a lease, and do not notice a step of the clock.
        self._after_step_secs = max(_AFTER_OUTAGE_SECS, lease_secs / 3)
        self._until = 0.0
        self._largest_lead = math.inf

    @property
    def lasts(self) -> bool:
        return time.monotonic() < self._until

    def after_outage(self) -> None:
        self._until = max(self._until, time.monotonic() + _AFTER_OUTAGE_SECS)

    def watch_clock(self, now: datetime, asked_at: float, read_at: float) -> bool:
        """True if the database's clock, read between two monotonic times, has leapt since the last call."""
        stepped = now.timestamp() - read_at > self._largest_lead + _SMALLEST_STEP_SECS
        self._largest_lead = now.timestamp() - asked_at
        if stepped:
            self._until = read_at + self._after_step_secs
        return stepped


def recover_lapsed(ctx: Context, errors: ErrorLog) -> bool:
    with ctx.db.read() as tx:
        lapsed = runs.lapsed_ids(tx, BATCH)
    return any(apply_to_each(ctx, _recover, lapsed, errors))


def _recover(ctx: Context, run_id: str) -> bool:
    with ctx.db.write() as tx:
        task, run = runs.lock(tx, run_id)
        # A running run whose lease cannot be read counts as lapsed.
        if run is None or run.status != "running" or (run.lease_until and run.lease_until > tx.now):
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
