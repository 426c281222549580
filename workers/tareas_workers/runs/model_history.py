"""Learns from each call how large a model's calls are, how many it serves at once, and whether it is down.

The row is written only when a call tells something new, since all workers share it.
"""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, Literal

from tareas.store.engine.database import Transaction
from tareas.store.ledger import models
from tareas.store.ledger.models import KnownModel
from tareas.store.runs.runs import StoredRun
from tareas_workers.model import ModelError, Usage

_SIZE_LASTS = timedelta(hours=25)
_NOTABLY_MORE = 1.1
# A quicker call is not recorded as slow, since the usual timeout is enough for it.
_SLOW_SECS = 20
_LIMIT_LASTS_SECS = 120
_LONGEST_PROBE_GAP_SECS = 15
_LONGEST_REST_SECS = 600

Finding = Literal["crowded", "down", "failed"]


def note_answer(tx: Transaction, model: str, known: KnownModel, usage: Usage, secs: float) -> None:
    news: dict[str, Any] = {"failures": 0, "failed_run_id": None} if known.failures else {}
    size = {"tokens": usage.tokens, "cost": usage.cost or 0.0, "secs": secs if secs > _SLOW_SECS else 0.0}
    if known.sized_at is None or tx.now - known.sized_at > _SIZE_LASTS:
        news |= size | {"sized_at": tx.now}
    else:
        news |= {name: new for name, new in size.items() if new > _NOTABLY_MORE * (getattr(known, name) or 0)}
    if news:
        models.change(tx, model, **news)


def note_failure(tx: Transaction, run: StoredRun, model: str, error: ModelError) -> Finding:
    """For a failure that may pass."""
    models.lock(tx, model)
    load = models.load(tx, model, run.id)
    known, news = load.known, dict[str, Any]()
    if error.too_many:
        served = min(load.calls, served_at_once(known, tx.now) or load.calls)
        news = {"served": max(1, served), "limited_at": tx.now}
        if load.calls and not known.is_down(tx.now):
            models.change(tx, model, **news)
            return "crowded"
    # One run that keeps failing says more about that run than about the model.
    failures = known.recent_failures(tx.now)
    news |= {"failures": failures + (known.failed_run_id != run.id or not failures), "failed_run_id": run.id}
    news |= {"failing_since": known.failing_since if failures else tx.now, "failed_at": tx.now}
    known = replace(known, **news)
    rest = timedelta(seconds=min(error.retry_after or 0, _LONGEST_REST_SECS))
    models.change(tx, model, **news, error=str(error), probe_at=max(next_probe(known, tx.now), tx.now + rest))
    return "down" if known.is_down(tx.now) else "failed"


def served_at_once(known: KnownModel, now: datetime) -> int | None:
    """How many calls the provider takes at once: its last known limit, which grows while it refuses none."""
    if known.served is None or known.limited_at is None:
        return None
    calm_secs = abs((now - known.limited_at).total_seconds())
    return known.served + int((calm_secs / 2) ** 2) if calm_secs < _LIMIT_LASTS_SECS else None


def next_probe(known: KnownModel, now: datetime) -> datetime:
    down_secs = (now - (known.failing_since or now)).total_seconds()
    return now + timedelta(seconds=min(max(1, down_secs / 4), _LONGEST_PROBE_GAP_SECS))
