"""Makes runs. Every run starts here, whatever asked for it."""

import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from tareas.errors import ConflictError, InputError
from tareas.operations.context import Context
from tareas.operations.definitions.refusals import Refusals
from tareas.operations.runs import webhook_text
from tareas.records import Cause, Run
from tareas.records.causes import how_started
from tareas.schedules import MANUAL
from tareas.store.engine.database import Transaction
from tareas.store.ledger import daily_totals
from tareas.store.runs import backlog, files, firing, inputs, runs
from tareas.store.runs.firing import Ahead, DueTask, NewRun
from tareas.store.runs.runs import StoredRun
from tareas.store.schema.columns import UNSTORABLE
from tareas.store.tasks.tasks import StoredTask
from tareas.task.definition import Options
from tareas.task.stored_options import read_options
from tareas.text import quoted, short

INPUT_LIMIT = 2**20
TOO_LARGE = f"the limit is {INPUT_LIMIT // 2**20} MiB. Send a path or a URL instead."
MOST_INPUTS = 1000
_STATES = {"queued": "is still queued", "running": "is still running", "waiting": "is waiting for approval"}


class Trigger(NamedTuple):
    """What asks for a run: a slot of the schedule, or else something outside it."""

    due_at: datetime
    manual: bool = False
    # The rest describe a slot.
    late: bool = False
    missed_from: datetime | None = None
    next_run_at: datetime | None = None
    # The reason to skip it, if `catch_up` has passed.
    too_late: str | None = None


class Origin(NamedTuple):
    """What started a run that is not a slot's."""

    cause: Cause
    by: str | None
    run_id: str | None = None
    input: str | None = None
    # False if the input comes from someone who may not give trust. The run then loses its task's trust.
    vouched: bool = True
    # The run's `scheduler` tool can do no more than whoever gave it the words.
    sender_role: str | None = None
    # It is given a webhook's text, or what a run made of that.
    from_webhook: bool = False
    event: str | None = None


class BacklogError(ConflictError):
    pass


RunToStart = tuple[DueTask | StoredTask, Options, Trigger]


def start_runs(tx: Transaction, requests: Sequence[RunToStart]) -> list[NewRun]:
    """Store one run for each request. The tasks must be locked, and all different.

    Once the transaction has committed, the caller publishes the runs that have a `published_at`.
    """
    ahead = firing.ahead(tx, [task.id for task, options, _ in requests if options.overlap != "allow"])
    new_runs = [_plan(tx, request, ahead.get(request[0].id)) for request in requests]
    rechecks: list[NewRun] = []
    extra: list[NewRun] = []
    for n, (task, options, trigger) in enumerate(requests):
        if _rechecks(options, trigger, ahead.get(task.id)):
            # A recheck runs beside the waiting run, so nothing is ahead of it. It takes the place of a slot
            # that would be skipped. A slot that waits its turn keeps its run, and gets a second one.
            if new_runs[n].held:
                extra.append(_plan(tx, (task, options, Trigger(tx.now, manual=True)), None))
            else:
                new_runs[n] = _plan(tx, requests[n], None)
                rechecks.append(new_runs[n])
    firing.fire(tx, new_runs)
    firing.fire(tx, extra)
    runs.mark_rechecks(tx, [run.run_id for run in (*rechecks, *extra)])
    made = zip(requests, new_runs, strict=True)
    daily_totals.add_skipped(tx, [task.id for (task, _, _), run in made if run.status == "skipped"])
    return new_runs


def start_extra(ctx: Context, tx: Transaction, task: StoredTask, origin: Origin, **values: Any) -> StoredRun:
    """Queue a run of a locked task outside its schedule, and audit it. `values` are further columns of it."""
    Refusals(ctx, tx).require_runnable(task)
    # A manual one-shot has no slot, so this start counts as its one run.
    if (
        task.oneshot
        and task.rule == MANUAL
        and not values.get("message")
        and (ahead := backlog.first(tx, task.id))
    ):
        raise ConflictError(f"Task {quoted(task.name)} runs once, and run {short(ahead.id)} is that run.")
    has_input = origin.input is not None
    if has_input and backlog.count(tx, task.id, up_to=MOST_INPUTS, with_input=True) >= MOST_INPUTS:
        raise BacklogError(
            f"Task {quoted(task.name)} has {MOST_INPUTS:,} runs with an input waiting. "
            "Try again when some have ended."
        )
    [new] = start_runs(tx, [(task, task.options, Trigger(tx.now, manual=True))])
    run = record_origin(ctx, tx, task, new.run_id, origin, **values)
    if not run.message:
        detail = how_started(run.public()) + (", and without its task's trust" if run.lost_trust else "")
        ctx.audit(tx, "started", task.id, task.name, detail, run.id)
    return run


def record_origin(
    ctx: Context, tx: Transaction, task: StoredTask, run_id: str, origin: Origin, **values: Any
) -> StoredRun:
    if origin.input is not None:
        inputs.add(tx, run_id, origin.input)
    values |= {"cause": origin.cause, "started_by": origin.by, "cause_run_id": origin.run_id}
    values |= {"has_input": origin.input is not None, "vouched": origin.vouched}
    values["trusted"] = values.get("trusted", task.trusted) and origin.vouched
    values |= {"from_webhook": origin.from_webhook, "event": origin.event}
    options = read_options(values.get("options_json", task.options_json)).options
    if (
        origin.from_webhook
        and values["trusted"]
        and not webhook_text.keeps_trust(options, ctx.settings.agent.model)
    ):
        values |= {"trusted": False, "lost_trust": True}
    values.setdefault("lost_trust", task.trusted and not values["trusted"])
    values.setdefault("sender_role", origin.sender_role)
    return runs.describe(tx, run_id, **values)


def checked_input(text: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"input: expected text, got {type(text).__name__}. Send JSON as a string.")
    if len(text) > INPUT_LIMIT or len(text.encode(errors="replace")) > INPUT_LIMIT:
        raise InputError(f"input: {TOO_LARGE}")
    if UNSTORABLE.search(text):
        raise InputError("input: holds a NUL character or bytes that are not text.")
    return text


def as_it_is_now(tx: Transaction, answer: str) -> Run:
    """The run that a repeated request made the first time, or its stored answer once it is pruned."""
    first = Run.model_validate_json(answer)
    return files.added_to(tx, [present.public()])[0] if (present := runs.get(tx, first.id)) else first


def _plan(tx: Transaction, request: RunToStart, ahead: Ahead | None) -> NewRun:
    task, options, trigger = request
    kept, reason = True, None
    if trigger.too_late:
        kept, reason = task.oneshot, trigger.too_late
    elif ahead:
        kept, reason = _overlap(request, ahead)
    ready_at = None if reason else tx.now
    return NewRun(
        task_seq=task.seq,
        run_id=str(uuid.uuid4()),
        status="queued" if kept else "skipped",
        reason=reason,
        manual=trigger.manual,
        late=trigger.late,
        queue=options.queue,
        held="overlap" if kept and reason else None,
        due_at=trigger.due_at,
        missed_from=trigger.missed_from,
        # Only beat publishes: its own runs at once, and the others when it finds them ready.
        ready_at=ready_at if trigger.manual else None,
        published_at=None if trigger.manual else ready_at,
        finished_at=None if kept else tx.now,
        next_run_at=trigger.next_run_at,
    )


def _rechecks(options: Options, trigger: Trigger, ahead: Ahead | None) -> bool:
    """Whether a slot runs its precheck now, to see if a waiting request is still needed."""
    is_slot = not (trigger.manual or trigger.too_late)
    return bool(ahead and ahead.open_to_recheck and options.precheck and is_slot)


def _overlap(request: RunToStart, ahead: Ahead) -> tuple[bool, str]:
    """Whether a run waits behind its task's unfinished ones (or else is skipped), and the reason."""
    task, options, trigger = request
    name, state = f"run {short(ahead.id)}", _STATES[ahead.status]
    one_is_held = ahead.one_is_held
    # No later slot would make up for a manual run or a one-shot. And a slot waits behind a person's reply or
    # trial, so that those do not cost a run.
    must_run = trigger.manual or task.oneshot or ahead.only_replies_or_trials or ahead.is_trial
    # A late slot stands for all the missed ones, so it waits even under `overlap = "skip"`.
    if must_run or (not one_is_held and (options.overlap == "queue" or trigger.late)):
        return True, f"Waiting behind {name}, which {state}."
    return False, f"Overlap: {name} {state}{', with another in line' if one_is_held else ''}."
