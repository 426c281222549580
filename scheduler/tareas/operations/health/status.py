"""The health of the whole installation."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from tareas.broker.settings import EMBEDDED_URL, find_broker
from tareas.errors import TareasError, UnavailableError
from tareas.operations.context import Context
from tareas.operations.definitions import task_warnings
from tareas.operations.health import health
from tareas.records import Day, Process, Record
from tareas.store.approvals import approvals
from tareas.store.deliveries import deliveries, listeners
from tareas.store.engine.database import Transaction
from tareas.store.engine.format_check import FormatError
from tareas.store.ledger import daily_totals
from tareas.store.people import chat_senders
from tareas.store.runs import history, runs
from tareas.store.tasks import tasks
from tareas.store.upkeep import processes
from tareas.task.option_list import DEFAULT_QUEUE
from tareas.text import counted, quoted


class Service(Record):
    url: str | None
    ok: bool
    error: str | None = None
    # It works, but is in the format of another release.
    awaits_upgrade: bool = False


class Status(Record):
    ok: bool
    database: Service
    broker: Service
    beats: list[Process] = []  # noqa: RUF012
    workers: list[Process] = []  # noqa: RUF012
    backlog: int = 0
    running: int = 0
    waiting: int = 0
    oldest_wait_secs: float | None = None
    pending_approvals: int = 0
    # The two-way channels from which presses and messages are being received.
    listening: list[str] = []  # noqa: RUF012
    # A problem makes `ok` false; a warning does not.
    problems: list[str]
    warnings: list[str] = []  # noqa: RUF012


def status(ctx: Context) -> Status:
    """Reports a part that is down instead of raising."""
    broker = _broker(ctx)
    try:
        ctx.migrate()
        with ctx.db.read() as tx:
            return _status(ctx, tx, broker)
    except UnavailableError as error:
        database = Service(
            url=ctx.db.label, ok=False, error=str(error), awaits_upgrade=isinstance(error, FormatError)
        )
        return Status(
            ok=False,
            database=database,
            broker=broker,
            problems=[str(error), *filter(None, [broker.url and broker.error])],
        )


def _broker(ctx: Context) -> Service:
    url = None
    try:
        broker = find_broker(ctx.settings)
        url = broker.label
        broker.ping()
    except TareasError as error:
        return Service(url=url, ok=False, error=str(error))
    return Service(url=url, ok=True)


def _status(ctx: Context, tx: Transaction, broker: Service) -> Status:
    beats, workers = processes.alive(tx, "beat"), processes.alive(tx, "worker")
    counts = history.unfinished_counts(tx)
    total = {s: sum(n for _, status, n, _ in counts if status == s) for s in ("queued", "running", "waiting")}
    since = min((at for _, _, _, at in counts if at and at <= tx.now), default=None)

    found = {trouble.key: trouble for trouble in health.troubles_in(ctx, tx)}
    if "database" in found:
        raise UnavailableError(found["database"].detail)
    if "broker" in found:
        broker = Service(url=broker.url or "beat's broker", ok=False, error=found["broker"].detail)
    # A process that only manages tasks needs no broker, so one that is merely not set here is no problem.
    problems = [broker.error] if broker.error and broker.url and "broker" not in found else []
    problems += [trouble.detail for trouble in found.values() if trouble.stops_work]
    warnings = [trouble.detail for trouble in found.values() if not trouble.stops_work]
    warnings += [process.warning for process in (*beats, *workers) if process.warning]
    # `up` deletes this file when it stops. The heartbeats of one that was killed count for a while yet.
    if beats and not broker.url and (ctx.settings.home / EMBEDDED_URL).exists():
        warnings.append("`tareas up` was killed, and its beat and worker with it. Start it again.")
    if not workers:
        warnings.append("No worker is running.")
    served = {queue for worker in workers for queue in worker.queues}
    soonest = tasks.soonest(tx, 500)
    warnings += [task.obstacle for task in soonest if task.obstacle][:3]
    wanted = {queue for queue, *_ in counts} | {task.options.queue for task in soonest}
    unserved = sorted(wanted - served - (set() if workers else {DEFAULT_QUEUE}))
    warnings += [f"No worker serves the queue {quoted(queue)}." for queue in unserved]
    if len({beat.config_digest for beat in beats}) > 1:
        held = ", ".join(f"{beat.name} has {beat.config_path or 'none'}" for beat in beats)
        warnings.append(f"The beats hold different config files: {held}. The last to start sets the tasks.")
    for channel, count, cause in deliveries.failing_channels(tx, tx.now - timedelta(days=1)):
        warnings.append(f"Channel {quoted(channel)} has not accepted {counted(count, 'message')}: {cause}")
    receiving = listeners.alive(tx)
    warnings += [f"Channel {quoted(r.channels[0])} cannot receive: {r.error}" for r in receiving if r.error]
    unheard = ctx.settings.two_way_channels.keys() - {name for r in receiving for name in r.channels}
    warnings += [f"No beat listens to channel {quoted(name)}." for name in sorted(unheard)]
    if unknown := [
        table.kind
        for table in ctx.settings.two_way_channels.values()
        if chat_senders.are_missing(tx, table.kind)
    ]:
        warnings.append(
            f"Nobody can answer on {unknown[0]} yet. Write to the bot to learn your id, then: "
            f"tareas people add NAME --role admin --{unknown[0]} ID"
        )
    warnings += [] if ctx.settings.scheduler.enabled else [task_warnings.DISABLED]
    warnings += [task_warnings.NO_MODEL] if task_warnings.lacks_model(ctx, workers) else []

    return Status(
        ok=not problems,
        database=Service(url=ctx.db.label, ok=True),
        broker=broker,
        beats=beats,
        workers=workers,
        backlog=total["queued"],
        running=total["running"],
        waiting=total["waiting"],
        oldest_wait_secs=(tx.now - since).total_seconds() if since else None,
        pending_approvals=approvals.count_pending(tx),
        listening=sorted(name for r in receiving if r.connected for name in r.channels),
        problems=problems,
        warnings=list(dict.fromkeys(warnings)),
    )


@dataclass(frozen=True)
class BriefStatus:
    """What is cheap enough to know on every page. `now` is the database's time."""

    now: datetime
    pending_approvals: int
    problems: list[str]


def brief_status(ctx: Context) -> BriefStatus:
    with ctx.db.read() as tx:
        problems = [trouble.detail for trouble in health.troubles_in(ctx, tx)]
        return BriefStatus(tx.now, approvals.count_pending(tx), problems)


def beat_is_alive(ctx: Context) -> bool:
    with ctx.db.read() as tx:
        return bool(processes.alive(tx, "beat"))


def absences(ctx: Context, run_id: str) -> list[str]:
    """The processes that an unfinished run needs and that are not running, a sentence each."""
    with ctx.db.read() as tx:
        run = runs.get(tx, run_id)
        return task_warnings.about_run(tx, run) if run else []


@dataclass(frozen=True)
class Measures:
    """Counters since the installation began, and how late the latest timed runs started, in seconds."""

    totals: Day
    lateness: list[float]


def measures(ctx: Context) -> Measures:
    with ctx.db.read() as tx:
        return Measures(daily_totals.all_time(tx), history.recent_lateness(tx, 1000))
