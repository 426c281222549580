"""Works through a batch of rows so that a fault in one leaves the others working."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from tareas.errors import UnavailableError
from tareas.operations.context import Context
from tareas.service.logs import ErrorLog

Item = TypeVar("Item")
Answer = TypeVar("Answer")

BATCH = 500


def apply_to_each(
    ctx: Context, act: Callable[[Context, Item], Answer], items: Iterable[Item], errors: ErrorLog
) -> list[Answer]:
    """One answer for each item that raised nothing."""
    answers = []
    for item in items:
        try:
            answers.append(act(ctx, item))
        except UnavailableError:
            raise
        except Exception as error:
            errors.report(error)
    return answers
