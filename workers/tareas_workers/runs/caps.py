"""The limits on what a run may spend. Each is checked before a model call, so one call can pass it."""

from tareas.operations.alert_policy import Cause
from tareas.operations.endings import Ending
from tareas.text import counted
from tareas_workers.runs.attempt import Attempt
from tareas_workers.runs.early_exits import Ended, failed


def check_run(attempt: Attempt, replies: int) -> None:
    options, tokens = attempt.options, attempt.run.tokens
    if replies >= options.max_steps:
        raise failed(f"It reached max_steps: {counted(replies, 'model call')} without an answer.")
    if tokens >= options.max_tokens:
        raise failed(f"It reached max_tokens: {tokens:,} of {options.max_tokens:,}, without an answer.")


def check_budgets(attempt: Attempt, *, begun: bool) -> None:
    """A run that has not begun is skipped; one that is cut short has failed."""
    options, installation = attempt.options, attempt.ctx.settings.agent
    own, total = attempt.spent_today()
    budgets: list[tuple[Cause, str, tuple[int, float], int, float]] = [
        ("task budget", "", own, options.max_daily_tokens, options.max_daily_cost),
        (
            "installation budget",
            "[agent] ",
            total,
            installation.max_daily_tokens,
            installation.max_daily_cost,
        ),
    ]
    for cause, table, (tokens, cost), most_tokens, most_cost in budgets:
        if tokens >= most_tokens:
            spent = f"{tokens:,} tokens, and {table}max_daily_tokens is {most_tokens:,}"
        elif cost >= most_cost:
            spent = f"${cost:.4g}, and {table}max_daily_cost is ${most_cost:g}"
        else:
            continue
        reason = f"The daily {cause} is spent: {spent}. It starts afresh at midnight UTC."
        raise Ended(Ending("failed" if begun else "skipped", reason, cause=cause))
