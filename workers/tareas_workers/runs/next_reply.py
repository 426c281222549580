"""Gets the next reply from the run's model or a fallback, or puts the run off while all are away."""

import random
from collections.abc import Iterator
from functools import partial

from tareas.operations import prices
from tareas.task.fields import SCRIPT_MODEL
from tareas.text.masking import Mask
from tareas_workers.model import ModelError, RefusalError, Reply, Stopped
from tareas_workers.runs.attempt import Attempt
from tareas_workers.runs.context_window import Question, ask_within_window
from tareas_workers.runs.early_exits import Postponed, failed
from tareas_workers.runs.shortening import size_of
from tareas_workers.runs.stored_reply import Asked

MOST_RETRIES = 8
_LONGEST_REQUEST_SECS = 600


def next_reply(attempt: Attempt, question: Question, mask: Mask) -> tuple[Reply, Asked, list[str]]:
    """The reply, how it was asked for, and what a reader should know of that."""
    models, errors = _models(attempt), []
    for model in models:
        attempt.before_a_step()
        # A model that hangs must leave time for the next.
        timeout = partial(_timeout, attempt, 1 if model == models[-1] else 0.5)
        try:
            reply, asked = ask_within_window(attempt, model, question, mask, timeout)
        except Stopped:
            attempt.before_a_step()
            raise
        except RefusalError as error:
            raise failed(_sentence(error)) from None
        except ModelError as error:
            attempt.check_time()
            errors.append(error)
        else:
            remarks = [*map(_sentence, errors), f"{model} answered instead."] if errors else []
            return reply, asked, [*remarks, *_remarks(attempt, question, reply, asked, model)]
    raise _after(attempt, errors)


def _models(attempt: Attempt) -> list[str]:
    """The one that answered last comes first, since going back would cost a wait at every step."""
    options, default, current = attempt.options, attempt.ctx.settings.agent, attempt.run.model
    fallbacks = default.fallback_models if options.fallback_models is None else options.fallback_models
    own = (options.model or default.model) if current in fallbacks else None
    return [name for name in dict.fromkeys([current, own, *fallbacks]) if name and name != SCRIPT_MODEL]


def _timeout(attempt: Attempt, share: float) -> float:
    return max(0.001, min(share * attempt.seconds_left, _LONGEST_REQUEST_SECS))


def _remarks(attempt: Attempt, question: Question, reply: Reply, asked: Asked, model: str) -> Iterator[str]:
    if asked.cuts != question.last.cuts and asked.size < size_of(question.request(question.last.cuts)):
        yield "Output was shortened to fit the model's context window."
    first_unpriced = reply.usage.cost is None and attempt.run.cost is not None
    if first_unpriced and prices.cap_was_set(attempt.ctx.settings, attempt.options):
        yield prices.no_price(model)


def _sentence(error: ModelError) -> str:
    return f"{str(error).rstrip('.')}."


def _after(attempt: Attempt, errors: list[ModelError]) -> Exception:
    retries, causes = attempt.run.retries, " ".join(map(_sentence, errors))
    waits = [error.retry_after or 0 for error in errors if error.retry]
    if not waits:
        return failed(causes)
    if retries >= MOST_RETRIES:
        return failed(f"{causes} It was tried {retries + 1} times.")
    # The spread keeps runs that failed together from coming back together.
    delay = max(2**retries * random.uniform(1, 1.25), min(waits))
    if delay >= attempt.seconds_left:
        return failed(f"{causes} The next try would come after the timeout of {attempt.options.timeout}.")
    return Postponed(f"{causes} Trying again in {delay:.0f} s.", delay)
