"""When a run tries a model or a server again after it was turned away. The wait holds no worker."""

import random

from tareas_workers.runs.attempt import Attempt
from tareas_workers.runs.early_exits import Ended, Postponed, failed

MOST_RETRIES = 8
_LONGEST_IN_A_TRIAL_SECS = 10


def try_later(attempt: Attempt, cause: str, retry_after: float, *, counts: bool = True) -> Postponed | Ended:
    retries = attempt.run.retries
    if retries >= MOST_RETRIES and counts:
        return failed(f"{cause} It was tried {retries + 1} times.")
    # The spread keeps runs that failed together from coming back together.
    delay = max((2**retries if counts else 0.5) * random.uniform(1, 1.25), retry_after)
    if attempt.run.trial and delay > _LONGEST_IN_A_TRIAL_SECS:
        return failed(cause)
    if delay >= attempt.seconds_left:
        return failed(f"{cause} The next try would come after the timeout of {attempt.options.timeout}.")
    return Postponed(f"{cause} Trying again in {delay:.0f} s.", delay, after_failure=counts)
