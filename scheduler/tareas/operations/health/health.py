"""The one verdict on whether work is getting done. It is cheap enough for every page."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from tareas.errors import UnavailableError
from tareas.operations.context import Context
from tareas.store.engine.database import Transaction
from tareas.store.engine.format_check import FormatError
from tareas.store.ledger import daily_totals, models
from tareas.store.runs import outbox
from tareas.store.runs.outbox import FOR_HOST, FOR_MODEL
from tareas.store.upkeep import processes
from tareas.store.upkeep.processes import Presence
from tareas.task.option_list import DEFAULT_QUEUE
from tareas.text import quoted
from tareas.text.times import span

LONGEST_WAIT = timedelta(minutes=10)
# Short enough that a standstill is reported within a minute, counting the time to notice it.
_STANDSTILL = timedelta(seconds=40)
_OUTAGE = timedelta(seconds=20)
# The jobs of beat without which runs do not start.
FIRING, PUBLISHING = "firing", "publishing"


@dataclass(frozen=True)
class Trouble:
    # Identifies the trouble, and stays the same while it lasts.
    key: str
    # Names no host, path or count, so anyone may see it.
    title: str
    detail: str
    # If false, the trouble is still announced and shown, but health stays good.
    stops_work: bool = True
    # If true, it is announced at once. Others must last a while first, since a restart causes them briefly.
    is_certain: bool = False


def troubles(ctx: Context) -> list[Trouble]:
    try:
        ctx.migrate()
        with ctx.db.read() as tx:
            return troubles_in(ctx, tx)
    except UnavailableError as error:
        return [of_database(error)]


def is_ready(ctx: Context, within_secs: float) -> bool:
    """Whether a beat and a worker were heard from that recently. Unlike `troubles`, it never migrates."""
    try:
        with ctx.db.read() as tx:
            since = tx.now - timedelta(seconds=within_secs)
            return all(
                any(each.seen_at >= since for each in processes.alive(tx, role))
                for role in ("beat", "worker")
            )
    except UnavailableError:
        return False


def problems(found: list[Trouble]) -> list[Trouble]:
    return [trouble for trouble in found if trouble.stops_work]


def of_database(error: UnavailableError) -> Trouble:
    if isinstance(error, FormatError):
        return Trouble("database", "An upgrade is not complete.", str(error))
    return Trouble("database", "The database cannot be used.", str(error))


def troubles_in(ctx: Context, tx: Transaction) -> list[Trouble]:
    try:
        ctx.db.check(tx)
    except UnavailableError as error:
        # No process can report while it cannot write, and naming them would mislead.
        return [of_database(error)]
    everyone = processes.everyone(tx)
    beats, workers = (
        [process for process in everyone if process.role == role] for role in ("beat", "worker")
    )
    # If beat or the broker is down, runs wait because of that, so the queues are not reported too.
    flow = [*_of_code(everyone), *_of_beats(tx, beats)] or [*_of_queues(tx, workers)]
    return [*flow, *_of_jobs(beats), *_of_budget(ctx, tx, workers), *_of_models(tx), *_of_config(everyone)]


def _of_code(everyone: list[Presence]) -> Iterator[Trouble]:
    if outdated := [f"the {process.role} {process.name}" for process in everyone if process.outdated]:
        detail = (
            f"Tareas was upgraded on disk, but the old code still runs in {', '.join(outdated)}. "
            "Such a worker takes no runs. Restart them, or the `tareas up` that runs them."
        )
        yield Trouble("upgrade", "Tareas must be restarted after its upgrade.", detail)


def _of_beats(tx: Transaction, beats: list[Presence]) -> Iterator[Trouble]:
    if not beats:
        yield Trouble(
            "beat",
            "No beat is running.",
            "No beat has been heard for three ticks, so nothing starts. Start one with `tareas up`.",
        )
    elif cause := next((beat.broker_trouble for beat in beats if beat.broker_trouble), None):
        yield Trouble("broker", "The broker takes no runs.", cause)
    elif (ready := outbox.oldest_ready(tx)) and tx.now - ready > _STANDSTILL:
        detail = (
            f"Beat has stopped working: a run has waited {span(tx.now - ready)} to be handed to a worker."
        )
        yield Trouble("beat", "Beat has stopped working.", detail)


def _of_jobs(beats: list[Presence]) -> Iterator[Trouble]:
    for job, cause in {job: cause for beat in beats for job, cause in beat.failing_jobs.items()}.items():
        title = f"Beat's {job} keeps failing."
        stops_work = job in (FIRING, PUBLISHING)
        yield Trouble(f"job {job}", title, f"{title} {cause}", stops_work=stops_work, is_certain=True)


def _of_queues(tx: Transaction, workers: list[Presence]) -> Iterator[Trouble]:
    awaited = {name: outbox.host_and_queue_of(name) for name in outbox.wait_queues(tx, FOR_HOST)}
    present = processes.hosts_and_queues(tx) if awaited else set()
    away = {name: wanted for name, wanted in awaited.items() if wanted not in present}
    for host, queue in dict.fromkeys(away.values()):
        advice = (
            f"Runs are waiting for the host {host}, which has their files and no worker of the queue "
            f"{quoted(queue)}. Start one there, or cancel them. They fail after [worker] host_wait."
        )
        yield Trouble(f"host {host} {queue}", "Runs are waiting for their host.", advice)
    served = {queue for worker in workers for queue in worker.queues}
    for queue, since in sorted(outbox.longest_waits(tx, [*away]).items()):
        if detail := _of_queue(tx, queue, since, served):
            yield Trouble(
                f"queue {queue}" if workers else "workers", "Runs are waiting for a worker.", detail
            )


def _of_queue(tx: Transaction, queue: str, since: datetime, served: set[str]) -> str | None:
    waited, name = tx.now - since, quoted(queue)
    if queue not in served:
        if queue == DEFAULT_QUEUE and not served:
            return (
                "No worker is running, and runs are waiting. Start one with `tareas up` or `tareas worker`."
            )
        return (
            f"Runs are waiting on the queue {name}, which no worker serves. "
            f"Start `tareas worker --queues {queue}`, or correct the task's queue."
        )
    if waited >= LONGEST_WAIT:
        return (
            f"A run has waited {span(waited)} for a worker of the queue {name}. Add workers, or cancel runs."
        )
    if waited >= _STANDSTILL and not outbox.is_being_worked(tx, queue, tx.now - _STANDSTILL):
        return (
            f"The workers of the queue {name} are idle, yet a run has waited {span(waited)}. See their logs."
        )
    return None


def spent_budget(ctx: Context, tx: Transaction, workers: list[Presence]) -> str | None:
    # The workers' caps are the ones that hold. This process may have read another file.
    own = ctx.settings.agent
    most_tokens = min(
        (w.max_daily_tokens for w in workers if w.max_daily_tokens), default=own.max_daily_tokens
    )
    most_cost = min((w.max_daily_cost for w in workers if w.max_daily_cost), default=own.max_daily_cost)
    _, (tokens, cost) = daily_totals.spent_today(tx, "")
    if tokens >= most_tokens:
        spent = f"{tokens:,} tokens, and [agent] max_daily_tokens is {most_tokens:,}"
    elif cost >= most_cost:
        spent = f"${cost:.4g}, and [agent] max_daily_cost is ${most_cost:g}"
    else:
        return None
    return f"The installation's daily budget is spent: {spent}."


def _of_budget(ctx: Context, tx: Transaction, workers: list[Presence]) -> Iterator[Trouble]:
    if spent := spent_budget(ctx, tx, workers):
        detail = f"{spent} Model runs are skipped until midnight UTC."
        yield Trouble("budget", "The daily budget is spent.", detail, is_certain=True)


def _of_models(tx: Transaction) -> Iterator[Trouble]:
    for name in dict.fromkeys(outbox.models_of(queue)[0] for queue in outbox.wait_queues(tx, FOR_MODEL)):
        known = models.get(tx, name)
        if known.is_down(tx.now) and known.failing_since and tx.now - known.failing_since >= _OUTAGE:
            detail = f"Runs are waiting for a model that has failed for {span(tx.now - known.failing_since)}."
            yield Trouble(f"model {name}", "A model is down.", f"{detail} {known.error}")


def _of_config(everyone: list[Presence]) -> Iterator[Trouble]:
    for cause in dict.fromkeys(cause for process in everyone for cause in process.config_troubles):
        title = "The config file is not in full effect."
        yield Trouble(f"config {cause[:300]}", title, cause, stops_work=False, is_certain=True)
