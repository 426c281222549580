"""What a database allows, so that a backup which replaces it can be kept from allowing more."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, insert, select, update

from tareas.records import Grant, Record
from tareas.store.approvals import grants as stored_grants
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import AnyRow
from tareas.store.people import people as stored_people
from tareas.store.people.people import Person
from tareas.store.runs import runs
from tareas.store.schema import events, grants, people, removed_tasks, tasks
from tareas.store.tasks import removed_tasks as stored_removed
from tareas.store.tasks import webhooks
from tareas.store.upkeep.restores import PausedTask as NamedTask

_TASKS = select(
    *tasks.c["id", "name", "digest", "after_id", "status", "trusted"],
    *tasks.c["webhook_secret", "webhook_events", "webhook_trust_input"],
).order_by(tasks.c.seq)
_GRANT = grants.c["task_id", "scope", "kind", "command"]
_EVENTS = select(events.c.seq, events.c.at)


class Allowed(Record):
    people: list[Person]
    grants: list[Grant]
    trusted: list[NamedTask]
    webhooks: list[NamedTask]


@dataclass(frozen=True)
class Present:
    """Of the database that is about to be replaced."""

    tasks: dict[str, AnyRow]
    people: list[dict[str, Any]]
    grants: dict[tuple[str, ...], dict[str, Any]]
    # A hash of each one's content, by its id.
    removed: dict[str, int]
    first_event: AnyRow | None


def allowed(tx: Transaction) -> Allowed:
    rows = tx.execute(_TASKS).all()
    return Allowed(
        people=stored_people.everyone(tx),
        grants=stored_grants.all_live(tx),
        trusted=[NamedTask(id=row.id, name=row.name) for row in rows if row.trusted],
        webhooks=[NamedTask(id=row.id, name=row.name) for row in rows if row.webhook_secret],
    )


def read(tx: Transaction) -> Present:
    given = ("created_at", "created_by", "expires_at")
    return Present(
        tasks={row.id: row for row in tx.execute(_TASKS)},
        people=[row._asdict() for row in tx.execute(select(people))],
        grants={
            tuple(row[: len(_GRANT)]): {key: getattr(row, key) for key in given}
            for row in tx.execute(select(*_GRANT, *grants.c[given]))
        },
        removed=_removed(tx),
        first_event=tx.execute(_EVENTS.where(events.c.run_id.is_(None)).order_by(events.c.seq)).first(),
    )


def share_a_past(tx: Transaction, present: Present) -> bool:
    """A database that was begun anew, as after a lost disk, cannot say what has been taken away."""
    first = present.first_event
    if first and tx.execute(_EVENTS.where(events.c.seq == first.seq, events.c.at == first.at)).first():
        return True
    known = {*present.tasks, *present.removed, *(person["id"] for person in present.people)}
    loaded = (tx.execute(select(table.c.id)).scalars().all() for table in (tasks, removed_tasks, people))
    return any(not known.isdisjoint(ids) for ids in loaded)


def keep_people(tx: Transaction, present: Present) -> None:
    tx.execute(delete(people))
    for person in present.people:
        tx.execute(insert(people), person)


def limit_grants(tx: Transaction, present: Present) -> None:
    """One that was given again since keeps its later giver and expiry."""
    for row in tx.execute(select(grants.c.id, *_GRANT)).all():
        if given := present.grants.get(tuple(row[1:])):
            tx.execute(update(grants).where(grants.c.id == row.id).values(given))
        else:
            stored_grants.remove(tx, row.id)


def limit_tasks(tx: Transaction, present: Present) -> list[NamedTask]:
    """Limits trust and webhooks. Returns the tasks that were edited, paused or deleted since."""
    changed = []
    for row in tx.execute(_TASKS).all():
        now = present.tasks.get(row.id)
        if lost_trust := row.trusted and not (now and now.trusted):
            tx.execute(update(tasks).where(tasks.c.id == row.id).values(trusted=False))
            runs.distrust(tx, row.id)
        if row.webhook_secret:
            secret, only = (now.webhook_secret, now.webhook_events) if now else (None, None)
            webhook = {"webhook_secret": secret, "webhook_events": only}
            tx.execute(update(tasks).where(tasks.c.id == row.id).values(webhook))
        if row.webhook_trust_input and not (now and now.webhook_trust_input):
            webhooks.set_trust_input(tx, row.id, False)
            webhooks.mark_deliveries(tx, row.id)
        same = now and (now.digest, now.after_id) == (row.digest, row.after_id)
        if lost_trust or not same or (now and now.status == "paused" and row.status == "active"):
            changed.append(NamedTask(id=row.id, name=row.name))
    for task_id, content in _removed(tx).items():
        if present.removed.get(task_id) != content:
            stored_removed.disallow(tx, task_id)
    return changed


def _removed(tx: Transaction) -> dict[str, int]:
    return {row.id: hash(row.content) for row in tx.execute(select(*removed_tasks.c["id", "content"]))}
