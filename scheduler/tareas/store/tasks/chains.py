"""Which tasks follow which.

A transaction that waits for several tasks' locks takes a task's before those of its followers, and
`Purpose.CHAINS` before any. Removing a task leaves its followers' rows alone, since beat does that while
it holds a whole batch.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import bindparam, exists, func, select, update

from tareas.records.task import Follower
from tareas.schedules import MANUAL
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import Scope, among
from tareas.store.runs.runs import TASK_OF_RUN
from tareas.store.schema import NO_TRIAL, removed_tasks, runs, tasks
from tareas.store.tasks.tasks import COLUMNS, HIDDEN, StoredTask, seen_in, stored
from tareas.task.chains import AfterOn, path_from

_ANY = select(exists().where(tasks.c.after_id == TASK_OF_RUN))
_FIRST = tasks.alias("followed")
_ORPHANED = (
    tasks.c.after.is_not(None),
    ~exists().where(_FIRST.c.id == tasks.c.after_id, _FIRST.c.source != HIDDEN),
)
_HAS_ITS_ONE_RUN = (
    tasks.c.oneshot
    & (tasks.c.rule == MANUAL)
    & exists().where(runs.c.task_id == tasks.c.id, runs.c.finished_at.is_(None), NO_TRIAL)
)
_LINKS = select(tasks.c.id, tasks.c.after_id).where(tasks.c.after_id.is_not(None))
_LOCK_FOLLOWERS = (
    select(*COLUMNS)
    .where(tasks.c.after_id == bindparam("task_id"), tasks.c.after_on.in_([bindparam("outcome"), "any"]))
    .order_by(tasks.c.seq)
    .with_for_update()
)


def has_followers(tx: Transaction, run_id: str) -> bool:
    """Whether anything follows the run's task."""
    return tx.run(_ANY, {"run_id": run_id}) == [True]


def lock_followers(tx: Transaction, task_id: str, outcome: AfterOn) -> list[StoredTask]:
    return [stored(row) for row in tx.execute(_LOCK_FOLLOWERS, {"task_id": task_id, "outcome": outcome})]


def lock_config_tasks(tx: Transaction) -> None:
    """In the order of their chains, where there are any."""
    if not tx.postgres:
        return
    from_config = tasks.c.config_path.is_not(None)
    links = {row.id: row.after_id for row in tx.execute(_LINKS.where(from_config))}
    levels = defaultdict(list)
    for task_id in links:
        levels[len(path_from(links, task_id))].append(task_id)
    lock = select(tasks.c.seq).where(from_config).with_for_update()
    if links:
        tx.execute(lock.where(tasks.c.after_id.is_(None)))
    for level in sorted(levels):
        tx.execute(lock.where(among(tx, tasks.c.id, levels[level])))


def followers(tx: Transaction, ids: Collection[str], scope: Scope) -> dict[str, list[Follower]]:
    query = _LINKS.add_columns(tasks.c.name, tasks.c.after_on).order_by(tasks.c.seq + 0)
    found = defaultdict(list)
    for row in tx.execute(query.where(among(tx, tasks.c.after_id, ids), *seen_in(scope))) if ids else ():
        found[row.after_id].append(Follower.model_construct(id=row.id, name=row.name, after_on=row.after_on))
    return found


def links_above(tx: Transaction, ids: Collection[str]) -> dict[str, str]:
    """Follower's id to leader's id, for these tasks and for all that they run after, at any distance."""
    links: dict[str, str] = {}
    while ids:
        found = {row.id: row.after_id for row in tx.execute(_LINKS.where(among(tx, tasks.c.id, ids)))}
        links |= found
        ids = {*found.values()} - links.keys()
    return links


def links_below(tx: Transaction, ids: Collection[str], *, deep: bool = True) -> dict[str, str]:
    links: dict[str, str] = {}
    while ids:
        found = {row.id: row.after_id for row in tx.execute(_LINKS.where(among(tx, tasks.c.after_id, ids)))}
        ids = found.keys() - links.keys() if deep else ()
        links |= found
    return links


def trusted_of_people(tx: Transaction, ids: Collection[str]) -> bool:
    """Whether any of these is trusted, and was not made by an agent."""
    found = exists().where(among(tx, tasks.c.id, ids), tasks.c.trusted, tasks.c.source != "agent")
    return bool(tx.execute(select(found)).scalar())


def leads_to_trust(tx: Transaction, task_id: str) -> bool:
    """Whether a trusted task follows it, at any distance."""
    below = links_below(tx, [task_id])
    found = exists().where(among(tx, tasks.c.id, below), tasks.c.trusted)
    return bool(below and tx.execute(select(found)).scalar())


def rename(tx: Transaction, task_id: str, name: str) -> None:
    tx.execute(update(tasks).where(tasks.c.after_id == task_id).values(after=name))


def stranded_ids(tx: Transaction, ids: Collection[str] | None = None) -> list[str]:
    """The tasks, of these or of all, that wait for one that is gone."""
    query = select(tasks.c.id).where(*_ORPHANED, ~_HAS_ITS_ONE_RUN)
    return list(tx.execute(query if ids is None else query.where(among(tx, tasks.c.id, ids))).scalars())


def lock_orphans_of_config(tx: Transaction, names: Collection[str]) -> list[StoredTask]:
    """Lock the followers of config tasks that had these names and can no longer be undeleted."""
    query = select(*COLUMNS).where(*_ORPHANED, tasks.c.after_in_config, among(tx, tasks.c.after, names))
    query = query.where(~exists().where(removed_tasks.c.id == tasks.c.after_id))
    return [stored(row) for row in tx.execute(query.order_by(tasks.c.seq + 0).with_for_update(of=tasks))]


def last_due(tx: Transaction, task_id: str) -> datetime | None:
    """The latest due time of the task's runs, leaving out skipped ones and those not started by a slot or a
    chain.
    """
    made = select(runs.c.due_at).where(
        runs.c.task_id == task_id, runs.c.status != "skipped", runs.c.cause.in_(("after", "schedule"))
    )
    # A run that was put off can be due later than the slot that came after it.
    latest = made.order_by(runs.c.seq.desc()).limit(3).subquery()
    return tx.execute(select(func.max(latest.c.due_at))).scalar()
