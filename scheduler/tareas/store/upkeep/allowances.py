"""What a database allows, so that a backup which replaces it can be kept from allowing more."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, insert, select, update

from tareas.records import Grant, Record
from tareas.store.approvals import grants as stored_grants
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import AnyRow, among
from tareas.store.people import people as stored_people
from tareas.store.people.people import Person
from tareas.store.schema import events, grants, people, removed_tasks, runs, tasks, webhook_receipts
from tareas.store.tasks import removed_tasks as stored_removed
from tareas.store.tasks import tasks as stored_tasks
from tareas.store.tasks import webhooks
from tareas.store.tasks.tasks import COLUMNS, StoredTask
from tareas.store.upkeep.restores import PausedTask as NamedTask

_WEBHOOKS = (
    select(*tasks.c["id", "name", "webhook_secret", "webhook_events", "webhook_trust_input"])
    .where(tasks.c.webhook_secret.is_not(None) | tasks.c.webhook_trust_input)
    .order_by(tasks.c.seq)
)
_GRANT = grants.c["task_id", "scope", "kind", "command"]
_EVENTS = select(events.c.seq, events.c.at)


class AllowedRule(Record):
    task_id: str
    task_name: str
    rule: str


class Allowed(Record):
    people: list[Person]
    grants: list[Grant]
    rules: list[AllowedRule]
    trusted: list[NamedTask]
    webhooks: list[NamedTask]


@dataclass(frozen=True)
class Present:
    """Of the database that is about to be replaced."""

    tasks: dict[str, StoredTask]
    webhooks: dict[str, AnyRow]
    receipts: list[dict[str, Any]]
    people: list[dict[str, Any]]
    grants: dict[tuple[str, ...], dict[str, Any]]
    # A hash of each one's content, by its id.
    removed: dict[str, int]
    first_event: AnyRow | None
    # The backup's unfinished runs that have ended or gone on since.
    overtaken: list[str]


def allowed(tx: Transaction) -> Allowed:
    every = every_task(tx)
    return Allowed(
        people=stored_people.everyone(tx),
        grants=stored_grants.all_live(tx),
        rules=[
            AllowedRule(task_id=task.id, task_name=task.name, rule=rule)
            for task in every
            for rule in task.options.allow
        ],
        trusted=[NamedTask(id=task.id, name=task.name) for task in every if task.trusted],
        webhooks=[NamedTask(id=row.id, name=row.name) for row in tx.execute(_WEBHOOKS) if row.webhook_secret],
    )


def every_task(tx: Transaction) -> list[StoredTask]:
    return [stored_tasks.stored(row) for row in tx.execute(select(*COLUMNS).order_by(tasks.c.seq))]


def read(tx: Transaction, unfinished: Mapping[str, int]) -> Present:
    """`unfinished` has the attempt of each run that is unfinished in the backup."""
    known = select(*runs.c["id", "attempt", "finished_at"]).where(among(tx, runs.c.id, [*unfinished]))
    given = ("created_at", "created_by", "expires_at")
    return Present(
        tasks={task.id: task for task in every_task(tx)},
        webhooks={row.id: row for row in tx.execute(_WEBHOOKS)},
        receipts=[row._asdict() for row in tx.execute(select(webhook_receipts))],
        people=[row._asdict() for row in tx.execute(select(people))],
        grants={
            tuple(row[: len(_GRANT)]): {key: getattr(row, key) for key in given}
            for row in tx.execute(select(*_GRANT, *grants.c[given]))
        },
        removed=_removed(tx),
        first_event=tx.execute(_EVENTS.where(events.c.run_id.is_(None)).order_by(events.c.seq)).first(),
        overtaken=[
            run.id for run in tx.execute(known) if run.finished_at or run.attempt > unfinished[run.id]
        ],
    )


def share_a_past(tx: Transaction, present: Present) -> bool:
    """A database that was begun anew, as after a lost disk, cannot say what has been taken away."""
    first = present.first_event
    if first and tx.execute(_EVENTS.where(events.c.seq == first.seq, events.c.at == first.at)).first():
        return True
    known = {*present.tasks, *present.removed, *(person["id"] for person in present.people)}
    loaded = (tx.execute(select(table.c.id)).scalars().all() for table in (tasks, removed_tasks, people))
    return any(not known.isdisjoint(ids) for ids in loaded)


def keep_people_and_receipts(tx: Transaction, present: Present) -> None:
    """Without its receipt, a webhook's delivery that is sent again would start a second run."""
    for table, rows in ((people, present.people), (webhook_receipts, present.receipts)):
        tx.execute(delete(table))
        for row in rows:
            tx.execute(insert(table), row)


def limit_grants(tx: Transaction, present: Present) -> None:
    """One that was given again since keeps its later giver and expiry."""
    for row in tx.execute(select(grants.c.id, *_GRANT)).all():
        if given := present.grants.get(tuple(row[1:])):
            tx.execute(update(grants).where(grants.c.id == row.id).values(given))
        else:
            stored_grants.remove(tx, row.id)


def limit_webhooks(tx: Transaction, present: Present) -> None:
    for row in tx.execute(_WEBHOOKS).all():
        now = present.webhooks.get(row.id)
        if row.webhook_secret:
            secret, only = (now.webhook_secret, now.webhook_events) if now else (None, None)
            stored_tasks.change(tx, row.id, webhook_secret=secret, webhook_events=only)
        if row.webhook_trust_input and not (now and now.webhook_trust_input):
            webhooks.set_trust_input(tx, row.id, False)
            webhooks.mark_deliveries(tx, row.id)


def limit_removed(tx: Transaction, present: Present) -> None:
    for task_id, content in _removed(tx).items():
        if present.removed.get(task_id) != content:
            stored_removed.disallow(tx, task_id)


def _removed(tx: Transaction) -> dict[str, int]:
    return {row.id: hash(row.content) for row in tx.execute(select(*removed_tasks.c["id", "content"]))}
