"""Works through a batch of rows so that a fault in one leaves the others working."""

import random
from collections.abc import Callable, Iterable
from typing import TypeVar

from tareas.errors import StatementError
from tareas.operations.context import Context
from tareas.service.logs import ErrorLog
from tareas_beat.jobs.job import is_outage

Item = TypeVar("Item")
Answer = TypeVar("Answer")

BATCH = 500
# Stop after this many refused statements. Each may have waited for a locked row, and no task fires meanwhile.
_MOST_REFUSALS = 2


def apply_to_each(
    ctx: Context, act: Callable[[Context, Item], Answer], items: Iterable[Item], errors: ErrorLog
) -> list[Answer]:
    """One answer for each item that raised nothing. It may leave items for the next call."""
    answers, left, refusals = [], list(items)[::-1], 0
    while left and refusals < _MOST_REFUSALS:
        try:
            answers.append(act(ctx, left.pop()))
        except Exception as error:
            if is_outage(error):
                raise
            errors.report(error)
            if isinstance(error, StatementError):
                refusals += 1
                # Shuffle, or the same locked rows would block the others in every call.
                random.shuffle(left)
    return answers
