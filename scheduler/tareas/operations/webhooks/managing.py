"""Giving a task a webhook, replacing its secret, and taking it away."""

from collections.abc import Sequence

from pydantic import Field

from tareas.errors import InputError, NotFoundError
from tareas.operations import tasks
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.operations.runs import webhook_text
from tareas.operations.webhooks import events as event_names
from tareas.operations.webhooks.receiving import why_closed
from tareas.records import Record
from tareas.store.engine.database import Transaction
from tareas.store.tasks import webhooks
from tareas.store.tasks.idempotency_keys import KeyedRequest
from tareas.store.tasks.tasks import StoredTask
from tareas.text import quoted, short
from tareas.text.webhook_secrets import new_secret

_SHORTEST_SECRET, _LONGEST_SECRET = 16, 1024


class Webhook(Record):
    task_id: str
    task_name: str
    url: str
    secret: str | None = Field(repr=False, description="null once the webhook is removed.")
    new: bool = Field(description="Whether this call made or replaced the secret.")
    trust_input: bool = Field(description="A person vouches for what its sender writes.")
    events: list[str] = Field(description="The only events that start a run. Empty if all do.")
    warnings: list[str]


def url_of(ctx: Context, reference: str) -> str | None:
    """None if the task has no webhook.

    The URL is useless without the secret, so anyone who sees the task may have it.
    """
    with ctx.db.read() as tx:
        task = tasks.find(ctx, tx, reference)
        return _url(ctx, task) if webhooks.of_task(tx, task.id) else None


def get(ctx: Context, reference: str) -> Webhook | None:
    ctx.require(Permission.MANAGE_WEBHOOKS)
    with ctx.db.read() as tx:
        task = tasks.find(ctx, tx, reference)
        return _public(ctx, tx, task) if webhooks.of_task(tx, task.id) else None


def make(
    ctx: Context,
    reference: str,
    *,
    rotate: bool = False,
    trust_input: bool | None = None,
    secret: str | None = None,
    events: Sequence[str] | None = None,
    key: str | None = None,
) -> Webhook:
    """A webhook that exists keeps its secret, unless `rotate` or `secret` is given.

    Repeats with one `key` rotate once. Empty `events` stand for every event.
    """
    ctx.require(Permission.MANAGE_WEBHOOKS)
    if not isinstance(trust_input, bool | None):
        raise InputError(f"trust_input: expected True or False, got {quoted(trust_input)}.")
    if rotate and secret is not None:
        raise InputError("Rotate the secret or give the sender's, not both.")
    secret = None if secret is None else _checked_secret(secret)
    listed = None if events is None else event_names.checked(events)
    keyed = KeyedRequest(key, f"rotate {reference}") if key and rotate else None
    with ctx.db.write() as tx:
        repeated = keyed and keyed.earlier_answer(tx)
        task = tasks.lock(ctx, tx, reference)
        stored = webhooks.of_task(tx, task.id)
        if rotate and not stored:
            raise _has_none(task)
        if new := not stored or (rotate and not repeated) or secret not in (None, stored.secret):
            webhooks.set_secret(tx, task.id, secret or new_secret())
            ctx.audit(tx, "webhook rotated" if stored else "webhook created", task.id, task.name)
            if keyed:
                keyed.remember(tx, task.id)
        if trust_input is not None and not repeated and trust_input != bool(stored and stored.trust_input):
            if trust_input:
                webhooks.set_trust_input(tx, task.id, True)
            else:
                webhook_text.stop_vouching(tx, task.id)
            ctx.audit(tx, "webhook trusted" if trust_input else "webhook untrusted", task.id, task.name)
        if listed is not None and not repeated and listed != (stored.events if stored else ()):
            webhooks.set_events(tx, task.id, listed)
            ctx.audit(tx, "webhook edited", task.id, task.name, f"events: {', '.join(listed) or 'all'}")
        return _public(ctx, tx, task, new=new)


def remove(ctx: Context, reference: str) -> Webhook:
    """The runs that it has started go on."""
    ctx.require(Permission.MANAGE_WEBHOOKS)
    with ctx.db.write() as tx:
        task = tasks.lock(ctx, tx, reference)
        if not webhooks.of_task(tx, task.id):
            raise _has_none(task)
        webhook_text.stop_vouching(tx, task.id)
        webhooks.remove(tx, task.id)
        ctx.audit(tx, "webhook removed", task.id, task.name)
        return _public(ctx, tx, task)


def _checked_secret(given: str) -> str:
    """No error repeats it."""
    secret = given.strip() if isinstance(given, str) else None
    if secret is None or not (secret.isascii() and secret.isprintable()):
        raise InputError("secret: expected one line of printable ASCII.")
    if len(secret.removeprefix("whsec_")) < _SHORTEST_SECRET or len(secret) > _LONGEST_SECRET:
        raise InputError(f"secret: expected {_SHORTEST_SECRET} to {_LONGEST_SECRET:,} characters.")
    return secret


def _has_none(task: StoredTask) -> NotFoundError:
    return NotFoundError(
        f"Task {quoted(task.name)} has no webhook. `tareas webhook {short(task.id)}` makes one."
    )


def _url(ctx: Context, task: StoredTask) -> str:
    return f"{ctx.settings.web_url}/webhooks/{task.id}"


def _public(ctx: Context, tx: Transaction, task: StoredTask, *, new: bool = False) -> Webhook:
    stored = webhooks.of_task(tx, task.id)
    why = stored and why_closed(task, tx.now)
    return Webhook(
        task_id=task.id,
        task_name=task.name,
        url=_url(ctx, task),
        secret=stored.secret if stored else None,
        new=new,
        trust_input=bool(stored and stored.trust_input),
        events=list(stored.events) if stored else [],
        warnings=[f"{why} Its webhook refuses deliveries for now."] if why else [],
    )
