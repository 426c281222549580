"""Gets the next reply from the run's model or a fallback, or puts the run off while all are away."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from tareas.config import Settings, prices
from tareas.store.engine.database import Transaction
from tareas.store.runs.outbox import model_wait_queue
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks.tasks import StoredTask
from tareas.task.definition import Options
from tareas.task.engines import engine_of
from tareas.text import clip
from tareas.text.masking import Mask
from tareas_workers.engines.builtin.context_window import Patience, Question, ask_within_window
from tareas_workers.engines.builtin.shortening import size_of
from tareas_workers.engines.builtin.stored_reply import Asked
from tareas_workers.model import ModelError, RefusalError, Reply, Stopped, UsageLimitError
from tareas_workers.runs import caps, model_history, usage_limits, wait_queues
from tareas_workers.runs.attempt import Attempt
from tareas_workers.runs.call_limits import CallCheck
from tareas_workers.runs.call_turns import turns
from tareas_workers.runs.early_exits import Ended, Postponed, failed
from tareas_workers.runs.model_history import Finding
from tareas_workers.runs.retrying import try_later
from tareas_workers.terminal import clock

_LONGEST_REQUEST_SECS = 600
_FIRST_SILENCE_SECS = 90
_LONGEST_WAIT_IN_A_SLOT_SECS = 30


class _Failure(NamedTuple):
    model: str
    error: ModelError
    # None when asking again would not help.
    finding: Finding | None
    was_asked: bool = True


def next_reply(attempt: Attempt, question: Question, mask: Mask) -> tuple[Reply, Asked, list[str]]:
    """The reply, how it was asked for, and what a reader should know of that."""
    models, failures = _models(attempt), list[_Failure]()
    for model in models:
        attempt.before_a_step()
        call_check = _await_turn(attempt, model)
        if call_check.obstacle:
            failures.append(
                _Failure(model, ModelError(wait_queues.outage(call_check.load.known)), "down", False)
            )
            continue
        # A model that hangs must leave time for the next.
        patience = partial(_patience, attempt, call_check, 1 if model == models[-1] else 0.5)
        try:
            reply, asked = ask_within_window(attempt, model, question, mask, patience)
        except Stopped:
            attempt.before_a_step()
            raise
        except RefusalError as error:
            raise failed(_sentence(error)) from None
        except ModelError as error:
            attempt.check_time()
            finding = attempt.write(partial(_note, model, error)) if error.retry else None
            failures.append(_Failure(model, error, finding))
        else:
            remarks = [_causes(failures), f"{model} answered instead."] if failures else []
            return reply, asked, [*remarks, *_remarks(attempt, question, reply, asked, model)]
    outcome = _after(attempt, failures)
    resets = [failure.error.reset for failure in failures if isinstance(failure.error, UsageLimitError)]
    if resets and isinstance(outcome, Ended):
        raise usage_limits.until_reset(attempt, _causes(failures), min(resets))
    raise outcome


def _note(model: str, error: ModelError, tx: Transaction, _: StoredTask, run: StoredRun) -> Finding:
    return model_history.note_failure(tx, run, model, error)


def _await_turn(attempt: Attempt, model: str) -> CallCheck:
    """Wait until other calls leave room for this one.

    Only an outage of the model can then still prevent it.
    """
    call_check = attempt.call_check
    if not turns.is_awaited(model) or (call_check and call_check.model == model):
        call_check = attempt.check_call(model)
        if _is_final(attempt, call_check):
            return call_check
    # A task's own budget must not hold up the tasks behind it.
    for_budget = call_check is not None and call_check.obstacle == "budget"
    began = since = clock()
    with turns.waiting_for(attempt.run.task_id if for_budget else model) as turn:
        while since - began < _LONGEST_WAIT_IN_A_SLOT_SECS:
            has_come, now = turn.has_come(), clock()
            attempt.excuse(now - since)
            since = now
            attempt.before_a_step()
            if has_come:
                call_check = attempt.check_call(model, afresh=True)
                if _is_final(attempt, call_check):
                    return call_check
                if (call_check.obstacle == "budget") != for_budget:
                    break
        else:
            what = (
                "the calls under way have shown what is left of the budget"
                if for_budget
                else f"{model} has room"
            )
            raise Postponed(f"It waits until {what}.")
    return _await_turn(attempt, model)


def _is_final(attempt: Attempt, call_check: CallCheck) -> bool:
    if limit := caps.of_day(attempt):
        raise caps.LimitReached(limit)
    return call_check.obstacle in (None, "down")


def _models(attempt: Attempt) -> list[str]:
    """The one that answered last comes first, since going back would cost a wait at every step."""
    options, default, current = attempt.options, attempt.ctx.settings.agent, attempt.run.model
    fallbacks = fallbacks_of(attempt.ctx.settings, options)
    own = (options.model or default.model) if current in fallbacks else None
    return [
        name for name in dict.fromkeys([current, own, *fallbacks]) if name and engine_of(name).calls_model
    ]


def fallbacks_of(settings: Settings, options: Options) -> tuple[str, ...]:
    return settings.agent.fallback_models if options.fallback_models is None else options.fallback_models


def _patience(attempt: Attempt, call_check: CallCheck, share: float) -> Patience:
    """Most providers send nothing until the reply is whole, so a slow model gets longer at each try."""
    silence = max(_FIRST_SILENCE_SECS, 3 * (call_check.load.known.secs or 0)) * 2 ** min(
        attempt.run.retries, 3
    )
    return Patience(max(0.001, min(share * attempt.seconds_left, _LONGEST_REQUEST_SECS)), round(silence))


def _remarks(attempt: Attempt, question: Question, reply: Reply, asked: Asked, model: str) -> Iterator[str]:
    if asked.cuts != question.last.cuts and asked.size < size_of(question.request(question.last.cuts)):
        yield "Output was shortened to fit the model's context window."
    if asked.without_images and not question.last.without_images:
        yield f"{model} did not take images, so it got a note in place of each."
    for query in reply.searches:
        yield f'Searched the web for "{clip(query, 300)}".' if query else "Searched the web."
    if reply.usage.is_estimate:
        yield f"{model} reported no usage, so tokens and cost are estimates."
    first_unpriced = reply.usage.cost is None and attempt.run.cost is not None
    if first_unpriced and prices.cap_was_set(attempt.ctx.settings, attempt.options):
        yield prices.no_price(model)


def _sentence(error: ModelError) -> str:
    return f"{str(error).rstrip('.')}."


def _causes(failures: list[_Failure]) -> str:
    return " ".join(_sentence(failure.error) for failure in failures)


def _after(attempt: Attempt, failures: list[_Failure]) -> Exception:
    causes = _causes(failures)
    passing = [failure for failure in failures if failure.finding]
    if not passing:
        return failed(causes)
    if all(failure.finding == "down" for failure in passing):
        # A person is watching, and the task's own runs would wait behind it.
        if attempt.run.trial:
            return failed(causes)
        tried = any(failure.was_asked for failure in passing)
        wait_queue = model_wait_queue([failure.model for failure in passing])
        return Postponed(wait_queues.until_it_answers(causes), wait_queue=wait_queue, after_failure=tried)
    # A provider that is busy with our other calls is working, so being turned away by it is no failure.
    crowded = any(failure.finding == "crowded" for failure in passing)
    retry_after = min(failure.error.retry_after or 0 for failure in passing)
    return try_later(attempt, causes, retry_after, counts=not crowded)
