"""Gets the next reply from the model into the journal, or puts the run off if the model is away."""

import random
from collections.abc import Sequence

from tareas.store import daily_totals, steps
from tareas.store.database import Transaction
from tareas.store.runs import StoredRun
from tareas.store.tasks import StoredTask
from tareas.text.masking import Mask
from tareas_workers.model import ModelError, Reply, Stopped, Turn, ask
from tareas_workers.runs import caps, stored_reply
from tareas_workers.runs.attempt import Attempt, Place, new_step
from tareas_workers.runs.early_exits import Postponed, failed
from tareas_workers.runs.stored_reply import Preamble
from tareas_workers.runs.toolbox import Toolbox

MOST_RETRIES = 8
_LONGEST_REQUEST_SECS = 600


def ask_and_journal(
    attempt: Attempt, model: str, preamble: Preamble, turns: Sequence[Turn], toolbox: Toolbox, mask: Mask
) -> Reply:
    attempt.before_a_step()
    caps.check_budgets(attempt, begun=bool(turns))
    prompt = "\n\n".join(filter(None, [mask(attempt.run.prompt), preamble.background]))
    try:
        tools = toolbox.tools()
        timeout = max(0.001, min(attempt.seconds_left, _LONGEST_REQUEST_SECS))
        reply = ask(
            model,
            preamble.instructions,
            prompt,
            turns,
            tools,
            timeout=timeout,
            stop=attempt.lease.stopped,
            mask=mask,
        )
    except Stopped:
        attempt.before_a_step()
        raise
    except ModelError as error:
        attempt.check_time()
        raise _after(attempt, error) from None
    _journal(attempt, len(turns) + 1, reply, None if turns else preamble)
    return reply


def _after(attempt: Attempt, error: ModelError) -> Exception:
    retries, cause = attempt.run.retries, str(error).rstrip(".")
    if not error.retry:
        return failed(f"{cause}.")
    if retries >= MOST_RETRIES:
        return failed(f"{cause}. It was tried {retries + 1} times.")
    # The spread keeps runs that failed together from coming back together.
    delay = max(2**retries * random.uniform(1, 1.25), error.retry_after or 0)
    if delay >= attempt.seconds_left:
        return failed(f"{cause}. The next try would come after the timeout of {attempt.options.timeout}.")
    return Postponed(f"{cause}. Trying again in {delay:.0f} s.", delay)


def _journal(attempt: Attempt, number: int, reply: Reply, preamble: Preamble | None) -> None:
    stored, tokens, run = (
        stored_reply.dump(reply, preamble),
        reply.input_tokens + reply.output_tokens,
        attempt.run,
    )

    def add(tx: Transaction, task: StoredTask, run: StoredRun) -> None:
        steps.add(tx, run, new_step(tx, Place(number, 0), "reply", "done", reply.text), stored)
        daily_totals.add(tx, task.id, tokens=tokens, cost=reply.cost or 0.0, unpriced=int(reply.cost is None))

    cost = None if run.cost is None or reply.cost is None else run.cost + reply.cost
    attempt.write_with_next(Place(number, 0), add, tokens=run.tokens + tokens, cost=cost, retries=0)
    attempt.replies[number] = stored
