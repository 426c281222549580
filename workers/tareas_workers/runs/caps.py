"""The limits on what a run may spend. Each is checked before a model call, so one call can pass it."""

from dataclasses import dataclass

from tareas.operations.definitions.timing import duration
from tareas.operations.notices.alert_policy import Cause
from tareas.task.engines import engine_of
from tareas.text import counted
from tareas_workers.runs.attempt import Attempt

_MOST_SECS_FOR_FINDINGS = 60


@dataclass(frozen=True)
class Limit:
    reason: str
    cause: Cause | None = None


class LimitReached(Exception):
    def __init__(self, limit: Limit) -> None:
        self.limit = limit


def of_run(attempt: Attempt, replies: int, more_tokens: int = 0) -> Limit | None:
    """The limit that so many replies reach, counting `more_tokens` that are not yet spent."""
    options = attempt.options
    if replies >= options.max_steps:
        steps = counted(replies, engine_of(attempt.run.model).step)
        return Limit(f"It reached max_steps, {steps}, before it was done.")
    if attempt.run.tokens + more_tokens >= options.max_tokens:
        return Limit(f"It reached max_tokens, {options.max_tokens:,}, before it was done.")
    return None


def of_day(attempt: Attempt, more_tokens: int = 0, more_cost: float = 0) -> Limit | None:
    own, total = attempt.spent_today()
    for cause, table, (tokens, cost), most in (
        ("task budget", "", own, attempt.options),
        ("installation budget", "[agent] ", total, attempt.ctx.settings.agent),
    ):
        about = "about " if more_tokens else ""
        if (tokens := tokens + more_tokens) >= most.max_daily_tokens:
            spent = f"{about}{tokens:,} tokens, and {table}max_daily_tokens is {most.max_daily_tokens:,}"
        elif (cost := cost + more_cost) >= most.max_daily_cost:
            spent = f"{about}${cost:.4g}, and {table}max_daily_cost is ${most.max_daily_cost:g}"
        else:
            continue
        reason = f"The daily {cause} is spent: {spent}. It starts afresh at midnight UTC."
        return Limit(reason, "installation budget" if table else "task budget")
    return None


def after_next_call(attempt: Attempt, number: int, tokens: int, cost: float) -> Limit | None:
    """The limit that would allow no call after this one, given what it is expected to spend."""
    if attempt.seconds_left <= _seconds_for_findings(attempt):
        return Limit(f"It reached its timeout of {attempt.options.timeout}.")
    return of_run(attempt, number, tokens) or of_day(attempt, tokens, cost)


def seconds_for_a_command(attempt: Attempt) -> float | None:
    """A command that hangs must leave time for the last call."""
    kept = _seconds_for_findings(attempt)
    return attempt.seconds_left - kept if 0 < kept < attempt.seconds_left else None


def _seconds_for_findings(attempt: Attempt) -> float:
    share = duration(attempt.options.timeout).total_seconds() / 10
    return min(share, _MOST_SECS_FOR_FINDINGS) if share >= 1 else 0
