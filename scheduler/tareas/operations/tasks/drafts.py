"""A task that is being written: all that is wrong with it, and what saving it would do."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from pydantic import ValidationError

from tareas.config.tasks import unknown_names
from tareas.errors import InputError
from tareas.operations.context import Context
from tareas.operations.definitions import chains, definitions, task_warnings
from tareas.operations.definitions.refusals import Refusals
from tareas.operations.permissions import Permission
from tareas.operations.tasks import editing, finding
from tareas.operations.tasks.finding import Summary
from tareas.records import Grant, Task
from tareas.schedules import MANUAL
from tareas.store.approvals import grants
from tareas.store.engine.database import Transaction
from tareas.store.tasks import tasks
from tareas.store.tasks.idempotency_keys import KeyedRequest
from tareas.store.upkeep import processes
from tareas.task.definition import FIELDS, Definition, define
from tareas.text.validation_messages import located_faults

# For the fields that have no default, so that the rest of a draft can be judged without them.
STAND_INS = {"name": "New task", "schedule": MANUAL, "prompt": "To be written."}
_GRANTS_NAMED = 20


@dataclass(frozen=True)
class Outcome:
    summary: Summary
    # How many grants end, and the first of them.
    ended: int = 0
    ended_grants: tuple[Grant, ...] = ()
    # True for a schedule such as "in 2h", whose times depend on when it is saved.
    relative: bool = False
    # Remarks on the words of a new schedule.
    remarks: tuple[str, ...] = ()


def faults(ctx: Context, values: Mapping[str, Any], stored: Definition | None = None) -> dict[str, str]:
    """By field, for a new task or for changes to a stored one."""
    found: dict[str, str] = {}
    base = stored.written() if stored else {}
    whole = {name: value for name, value in (base | dict(values)).items() if value is not None}
    try:
        Definition.model_validate(whole)
    except ValidationError as error:
        for place, fault in located_faults(error, Definition):
            if place and place[0] in FIELDS:
                found.setdefault(str(place[0]), fault)
    try:
        rest = define(STAND_INS | {name: value for name, value in whole.items() if name not in found})
    except InputError:
        return found
    if values.keys() & {"notify", "tools", "secrets"}:
        for name, fault in unknown_names(rest, ctx.settings):
            found.setdefault(name, fault)
    if values.keys() & {"after", "after_on"} and "after" not in found:
        with ctx.db.read() as tx:
            task = tasks.get(tx, stored.id) if isinstance(stored, Task) else None
            try:
                chains.resolve(ctx, tx, rest, task, said="after" in values)
            except InputError as error:
                found["after_on" if rest.after is None else "after"] = str(error)
    with ctx.db.read() as tx:
        now = tx.now
        found = Refusals(ctx, tx).faults(rest, rest.prompt, rest.trusted) | found
    # Stored words, such as a date that has since passed, are not judged again.
    timed = rest if "schedule" in values else rest.model_copy(update={"schedule": MANUAL})
    return dict(_timing_faults(timed, now, is_new=stored is None)) | found


def _timing_faults(draft: Definition, now: datetime, *, is_new: bool) -> Iterator[tuple[str, str]]:
    try:
        definitions.read_schedule(draft.model_copy(update={"schedule": MANUAL}), now)
    except InputError as error:
        yield "ends", str(error)
        draft = draft.model_copy(update={"ends": None})
    try:
        schedule = definitions.read_schedule(draft, now)
    except InputError as error:
        yield "schedule", str(error)
        return
    try:
        if is_new:
            definitions.refuse_if_never_due(schedule, now)
    except InputError as error:
        limits = ("ends", "starts", "skip_dates", "holidays")
        yield next((name for name in limits if getattr(draft, name)), "schedule"), str(error)


def rehearse_new(ctx: Context, values: Mapping[str, Any], task_id: str | None) -> Outcome:
    """Really stores it, and takes that back, so that a preview cannot differ from what saving does."""
    ctx.require(Permission.EDIT)
    with ctx.db.write() as tx:
        summary = finding.summarise(ctx, tx, editing.insert(ctx, tx, values, task_id)[0])
        tx.connection.rollback()
    return _with_new_schedule(Outcome(summary), tx.now)


def rehearse_edit(ctx: Context, reference: str, changes: Mapping[str, Any]) -> Outcome:
    ctx.require(Permission.EDIT)
    if not changes:
        return Outcome(finding.summary(ctx, reference))
    with ctx.db.write() as tx:
        outcome = _edit(ctx, tx, editing.lock_to_change(ctx, tx, reference, changes), changes)
        tx.connection.rollback()
    return outcome


def save_edit(
    ctx: Context,
    reference: str,
    *,
    request: object,
    choose: Callable[[Definition], Mapping[str, Any]],
    accept: Callable[[Outcome], None],
) -> None:
    """Under the task's lock, `choose` gives the changes and `accept` may raise to undo them.

    A `request` that was saved before does nothing.
    """
    ctx.require(Permission.EDIT)
    keyed = KeyedRequest(text := json.dumps([reference, request]), text)
    with ctx.db.write() as tx:
        if keyed.earlier_answer(tx):
            return
        task = editing.lock_to_change(ctx, tx, reference, FIELDS)
        if changes := choose(task.definition().masked()):
            accept(_edit(ctx, tx, task, changes))
            keyed.remember(tx, task.id)


def lacks_model(ctx: Context) -> bool:
    """Whether a task that names no model would have none."""
    with ctx.db.read() as tx:
        return task_warnings.lacks_model(ctx, processes.alive(tx, "worker"))


def refuse_if_fixed(ctx: Context, reference: str) -> None:
    """Raises what any edit of it would."""
    with ctx.db.read() as tx:
        editing.editable_schedule(finding.find(ctx, tx, reference))


def _edit(ctx: Context, tx: Transaction, task: tasks.StoredTask, changes: Mapping[str, Any]) -> Outcome:
    held = grants.listing(tx, task_id=task.id, limit=_GRANTS_NAMED, cursor=None).items
    ended = editing.change(ctx, tx, task, changes)
    outcome = Outcome(finding.summarise(ctx, tx, task.id), ended, tuple(held) if ended else ())
    return _with_new_schedule(outcome, tx.now) if "schedule" in changes else outcome


def _with_new_schedule(outcome: Outcome, now: datetime) -> Outcome:
    task = outcome.summary.task
    with suppress(InputError):
        schedule = definitions.read_schedule(task, now)
        outcome = replace(outcome, remarks=schedule.warnings)
        later = definitions.read_schedule(task, now + timedelta(minutes=1))
        outcome = replace(outcome, relative=later.dump() != schedule.dump())
    return outcome
