"""Creating and changing tasks."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from tareas.channels.chat.interface import ChatLocation
from tareas.config.tasks import unknown_names
from tareas.errors import ConflictError, InputError
from tareas.operations.approvals import approval_requests
from tareas.operations.context import Context
from tareas.operations.definitions import agent_rules, chains, definitions, edits
from tareas.operations.definitions.refusals import Refusals
from tareas.operations.definitions.task_warnings import TaskWarning
from tareas.operations.definitions.timing import schedule_of
from tareas.operations.notices import notices
from tareas.operations.permissions import Permission
from tareas.operations.tasks.finding import Summary, lock, public, summarise
from tareas.records import Task
from tareas.schedules import Schedule
from tareas.store.approvals import approvals
from tareas.store.deliveries.deliveries import Address
from tareas.store.engine.database import Purpose, Transaction
from tareas.store.tasks import tasks, webhooks
from tareas.store.tasks.idempotency_keys import KeyedRequest
from tareas.store.tasks.tasks import StoredTask
from tareas.task.agent_rules import held_back
from tareas.task.definition import Definition, Options, define
from tareas.task.stored_options import DAMAGED
from tareas.task.variables import unmasked
from tareas.text import quoted
from tareas.text.validation_messages import in_one_message


def create(
    ctx: Context, values: Mapping[str, Any], *, key: str | None = None, task_id: str | None = None
) -> Summary:
    """`task_id` is for a caller that has shown the task's times, since its jitter follows from its id."""
    ctx.require(Permission.EDIT)
    keyed = KeyedRequest(key, json.dumps(values, sort_keys=True, default=str)) if key else None
    with ctx.db.write() as tx:
        if keyed and (answer := keyed.earlier_answer(tx)):
            return _as_first_answered(ctx, tx, answer)
        task_id, new = insert(ctx, tx, values, task_id)
        summary = summarise(ctx, tx, task_id, new=new)
        if keyed:
            keyed.remember(tx, summary.task.model_dump_json())
        return summary


def add(ctx: Context, values: Mapping[str, Any]) -> Task:
    """`create` without the cost of a summary, for a program that may make very many."""
    ctx.require(Permission.EDIT)
    with ctx.db.write() as tx:
        return public(ctx, tx, insert(ctx, tx, values)[0])


def _as_first_answered(ctx: Context, tx: Transaction, answer: str) -> Summary:
    task = Task.model_validate_json(answer)
    if tasks.get(tx, task.id):
        return summarise(ctx, tx, task.id, new=False)
    return Summary(task, task.schedule, [], [], new=False)


def insert(
    ctx: Context, tx: Transaction, given: Mapping[str, Any], task_id: str | None = None
) -> tuple[str, bool]:
    """The task's id, and whether it is new."""
    actor, values = ctx.actor, {name: value for name, value in given.items() if value is not None}
    parent = tasks.get(tx, actor.task_id) if actor.task_id else None
    if actor.task_id and parent is None:
        raise ConflictError("The task of this run has been removed.")
    owner = parent.owner if parent else actor.owner
    chat = actor.chat and Address(actor.chat.channel, ChatLocation(actor.chat.place.chat)).dump()
    rules, limited = ctx.settings.scheduler.agents, agent_rules.apply_to(ctx)
    start = rules.starting_options(parent.options if parent else None) if limited else {}
    inherited: dict[str, Any] = {"timezone": parent.timezone if parent else ctx.settings.timezone}
    if actor.chat:
        inherited["notify"] = [actor.chat.channel]
    asked = define(start | inherited | values)
    asked = asked.model_copy(update={"variables": unmasked(asked.variables, {})})
    if asked.after:
        chains.lock(tx)
    asked, link = chains.resolve(ctx, tx, asked)
    schedule = definitions.read_schedule(asked, tx.now)
    definitions.refuse_if_never_due(schedule, tx.now)
    asked = asked.model_copy(update={"oneshot": asked.oneshot or schedule.once})
    Refusals(ctx, tx).check(asked)
    definition, proposal = held_back(asked, None) if limited else (asked, {})
    wish = proposal | ({"trusted": True} if asked.trusted else {})
    if limited:
        rules.check(Options(**start), definition)
        agent_rules.check_interval(ctx, asked, schedule, tx.now)
        tx.lock_all(Purpose.AGENT_CREATE)
        for digest in dict.fromkeys((asked.digest(), definition.digest())):
            twin = tasks.twin_by_agent(tx, digest, owner, actor.task_id)
            if twin and (twin.chat, twin.after_id) == (chat, link.get("after_id")):
                if wish:
                    change(ctx, tx, lock(ctx, tx, twin.id), wish)
                return twin.id, False
        agent_rules.check_quota(ctx, tx, owner)
    check_names(ctx, asked)

    trusted = asked.trusted and not proposal and agent_rules.may_trust(ctx, tx, asked)
    definition = definition.model_copy(update={"trusted": trusted})
    origin = {"source": "agent" if actor.agent else "person", "owner": owner, "parent_id": actor.task_id}
    row = definitions.new_row(
        definition, schedule, tx.now, None if task_id and tasks.get(tx, task_id) else task_id
    )
    tasks.add(tx, [row | origin | link | {"chat": chat}])
    ctx.audit(tx, "created", row["id"], definition.name, "trusted" if definition.trusted else None)
    if wish and not trusted:
        approval_requests.ask_for_task(ctx, tx, row["id"], wish)
    return row["id"], True


def edit(ctx: Context, reference: str, changes: Mapping[str, Any]) -> Summary:
    """Change the named fields. None puts an option back to its default."""
    ctx.require(Permission.EDIT)
    if not changes:
        raise InputError("Nothing to change. Name a field, such as schedule or prompt.")
    with ctx.db.write() as tx:
        task = lock_to_change(ctx, tx, reference, changes)
        ended = change(ctx, tx, task, changes)
        edited = summarise(ctx, tx, task.id)
    losses = [edits.grants_ended(ended)] if ended else []
    if task.trusted and not edited.task.trusted:
        losses.append("The task is no longer trusted.")
    warnings = [*map(TaskWarning, losses), *edited.typed_warnings]
    return replace(edited, typed_warnings=warnings, ended_grants=ended)


def lock_to_change(ctx: Context, tx: Transaction, reference: str, names: Collection[str]) -> StoredTask:
    if {"name", "after", "after_on"} & {*names}:
        chains.lock(tx)
    return lock(ctx, tx, reference)


def change(ctx: Context, tx: Transaction, task: StoredTask, changes: Mapping[str, Any]) -> int:
    """Returns how many grants it ended."""
    schedule = editable_schedule(task)
    old = task.definition()
    limited = agent_rules.apply_to(ctx)
    # An agent's second edit must not lose the rules that its first one left waiting.
    waiting = approvals.proposal_of_task(tx, task.id) if limited else {}
    values = old.written() | waiting | {"trusted": old.trusted} | dict(changes)
    new = define(values | {"timezone": values["timezone"] or ctx.settings.timezone})
    if "variables" in changes:
        new = new.model_copy(update={"variables": unmasked(new.variables, old.variables)})
    new, link = chains.resolve(ctx, tx, new, task, said="after" in changes)
    # Giving "in 1h" again restarts the hour if it is the only change, or if the task is rescheduling itself.
    # A form sends the schedule with every edit, and that must not restart it.
    said_again = (
        schedule.once and "schedule" in changes and (len(changes) == 1 or task.id == ctx.actor.task_id)
    )
    if new.schedule != old.schedule or said_again:
        # `in 2h` made the task a one-shot by itself, so another schedule may undo that.
        implied, schedule = schedule.once, definitions.read_schedule(new, tx.now)
        if implied and "oneshot" not in changes:
            new = new.model_copy(update={"oneshot": False})
    new = new.model_copy(update={"oneshot": new.oneshot or schedule.once})
    moved = said_again and schedule.dump() != task.rule
    Refusals(ctx, tx).check(new, task)
    new, proposal = held_back(new, old, moved=moved or bool(link)) if limited else (new, {})
    changed = moved or bool(link) or new.digest() != old.digest()

    wants_trust = "trusted" in changes and new.trusted
    if limited:
        ctx.settings.scheduler.agents.check_edit(
            old, new, own_task=task.id == ctx.actor.task_id, made_by_agent=task.source == "agent"
        )
        agent_rules.check_alerts(ctx, task, new)
        if moved or (new.schedule, new.oneshot, new.timezone) != (old.schedule, old.oneshot, old.timezone):
            agent_rules.check_interval(ctx, new, schedule, tx.now)
        # An agent's change to any field ends the trust. Even the name is shown to the model.
        kept = old.trusted and new.trusted and not changed
        given = wants_trust and not proposal and agent_rules.may_trust(ctx, tx, new)
        # Trust on a task with a webhook passes to its senders' text, which is for a person to allow.
        given = given and not webhooks.of_task(tx, task.id)
        new = new.model_copy(update={"trusted": kept or given})
    if (new.notify, new.tools, new.secrets) != (old.notify, old.tools, old.secrets):
        check_names(ctx, new)
    ended = 0
    # A cap that a person sets to its default is no part of the digest, yet is stored.
    if changed or new.trusted != old.trusted or (not limited and new.written() != old.written()):
        ended = definitions.redefine(
            ctx, tx, task, new, drop_grants=limited and changed, afresh=moved, link=link
        )
        fields = [name for name in Definition.model_fields if getattr(old, name) != getattr(new, name)]
        notices.changed_by_agent(
            ctx, tx, task, "edited", f"Changed: {', '.join(fields) or ('after' if link else 'schedule')}."
        )
    if wish := proposal | ({"trusted": True} if wants_trust and not new.trusted else {}):
        approval_requests.ask_for_task(ctx, tx, task.id, wish)
    return ended


def editable_schedule(task: StoredTask) -> Schedule:
    definitions.refuse_if_from_config(task, "Edit")
    schedule = schedule_of(task)
    if schedule is None or task.obstacle:
        raise ConflictError(task.obstacle or f"Task {quoted(task.name)} {DAMAGED}")
    return schedule


def check_names(ctx: Context, definition: Definition) -> None:
    if faults := [fault for _, fault in unknown_names(definition, ctx.settings)]:
        raise InputError(in_one_message(faults))
