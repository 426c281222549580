"""Puts a run off until its plan's usage limit resets."""

import random
from datetime import UTC, datetime

from tareas.operations.definitions.timing import duration
from tareas.operations.notices import notices
from tareas.store.engine.database import Transaction
from tareas.store.ledger import daily_totals
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks.tasks import StoredTask
from tareas.text.times import moment
from tareas_workers.runs.attempt import Attempt
from tareas_workers.runs.early_exits import Ended, Postponed, failed

# A person may raise the limit meanwhile, and a request that is refused costs nothing.
_LONGEST_PAUSE_SECS = 3600
_SPREAD_SECS = 5


def until_reset(attempt: Attempt, causes: str, reset: datetime) -> Postponed | Ended:
    run, catch_up, now = attempt.run, attempt.options.catch_up, datetime.now(UTC)
    when = moment(reset, run.timezone)
    if run.trial:
        return failed(f"{causes} The limit resets {when}.")
    if catch_up and reset - (run.due_at or now) > duration(catch_up):
        return failed(f"{causes} The limit resets {when}, too late for a catch_up of {catch_up}.")
    reason, secs = f"{causes} The run waits until the limit resets, {when}.", (reset - now).total_seconds()

    def tell(tx: Transaction, task: StoredTask, run: StoredRun) -> None:
        if daily_totals.first_budget_notice(tx, task.id):
            notices.about_run(
                attempt.ctx, tx, task, run._replace(reason=reason), "warning", "usage limit reached"
            )

    # A monthly limit could otherwise stop a task for weeks without a word.
    if secs > _LONGEST_PAUSE_SECS:
        attempt.write(tell)
    pause = min(max(0, secs), _LONGEST_PAUSE_SECS) + random.uniform(1, _SPREAD_SECS)
    return Postponed(reason, pause, is_work=False)
