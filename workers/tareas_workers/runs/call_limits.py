"""Whether a run may call a model now, given the calls that every worker has under way."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from tareas.config import Settings, prices
from tareas.store.engine.database import Purpose, Transaction
from tareas.store.ledger import daily_totals, models
from tareas.store.ledger.models import KnownModel, Load
from tareas.store.runs.runs import StoredRun
from tareas_workers.model import Usage
from tareas_workers.runs import model_history

# What a call is taken to spend until one to its model has ended.
_FIRST_TOKENS = 20_000
_FIRST_COST, _FIRST_COST_UNDER_A_SET_CAP = 0.05, 0.25
# At most this many transactions overlap. While a cap has room for as many calls, they need no common lock.
_MOST_AT_ONCE = 100
_MOST_PROBES = 3

Obstacle = Literal["down", "concurrency", "budget"]


@dataclass(frozen=True)
class CallCheck:
    model: str
    load: Load
    obstacle: Obstacle | None
    tokens: int = 0
    cost: float = 0

    @property
    def reservation(self) -> dict[str, Any]:
        """For the run's row. It lasts until the run's next move, which also stores what was spent."""
        reserved = {"calling": self.model, "reserved_tokens": self.tokens, "reserved_cost": self.cost}
        return {} if self.obstacle else reserved


def check_call(
    tx: Transaction, settings: Settings, run: StoredRun, model: str, last: Usage | None
) -> CallCheck:
    """The caller holds the task's lock, stores the reservation, and takes no lock after this."""
    load = models.load(tx, model, run.id)
    known = load.known
    if known.is_down(tx.now):
        due = known.may_be_probed(tx.now) and load.calls < _MOST_PROBES
        if not (due and models.take_probe(tx, model, known, model_history.next_probe(known, tx.now))):
            return CallCheck(model, load, "down")
    tokens, cost = _expected(settings, run, known, last)
    most = _most_calls(settings, model, known, tx.now)
    margin = (_MOST_AT_ONCE * tokens, _MOST_AT_ONCE * cost)
    if tx.postgres and (most or _reaches(settings.agent, load.spent[1], load.reserved[1], margin)):
        tx.lock_all(Purpose.SHARING)
        load = models.load(tx, model, run.id)
    if any(map(_reaches, (run.options, settings.agent), load.spent, load.reserved)):
        return CallCheck(model, load, "budget")
    return CallCheck(model, load, "concurrency" if most and load.calls >= most else None, tokens, cost)


def add_to_day(tx: Transaction, run: StoredRun, usage: Usage) -> None:
    daily_totals.add(
        tx, run.task_id, tokens=usage.tokens, cost=usage.cost or 0.0, unpriced=int(usage.cost is None)
    )


def _reaches(caps: Any, *amounts: tuple[int, float]) -> bool:
    tokens, cost = map(sum, zip(*amounts, strict=True))
    return bool(tokens >= caps.max_daily_tokens or cost >= caps.max_daily_cost)


def _expected(settings: Settings, run: StoredRun, known: KnownModel, last: Usage | None) -> tuple[int, float]:
    if known.tokens is None:
        capped = prices.cap_was_set(settings, run.options)
        return _FIRST_TOKENS, _FIRST_COST_UNDER_A_SET_CAP if capped else _FIRST_COST
    own = last or Usage(0, 0, 0)
    return max(known.tokens, own.tokens), max(known.cost or 0, own.cost or 0)


def _most_calls(settings: Settings, model: str, known: KnownModel, now: datetime) -> int | None:
    table = settings.models.get(model)
    return min(
        filter(None, [table.max_concurrent if table else None, model_history.served_at_once(known, now)]),
        default=None,
    )
