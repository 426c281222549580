"""Asks a person for approval, and keeps each request's expiry right."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from tareas.errors import ConflictError
from tareas.operations.approvals.kinds import kind_named, kind_of
from tareas.operations.approvals.permits import Action, Permits, Ruling
from tareas.operations.context import Context
from tareas.operations.definitions.timing import duration, jitter_of, schedule_of
from tareas.operations.notices import notices
from tareas.operations.runs import kept_outputs
from tareas.records import Approval, Diff, Step
from tareas.records.approval import FOR_DEFINITION
from tareas.records.causes import origin_of
from tareas.rules.matching import covering, uncovered
from tareas.rules.plain_commands import PlainCommand
from tareas.rules.suggestions import suggest
from tareas.rules.warnings import too_wide
from tareas.schedules import format_duration
from tareas.store.approvals import approvals
from tareas.store.deliveries import deliveries
from tareas.store.engine.database import Transaction
from tareas.store.runs import diffs, runs, steps
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.task import hosts
from tareas.task.agent_rules import Proposal
from tareas.task.definition import Definition, Options
from tareas.text import clip, quoted, short

_HOUR = timedelta(hours=1)
_PAST_REQUESTS = 50
# Suggestions are tried on earlier commands inside the transaction, so long commands are left out.
_LONGEST_TRIED = 400
_LAST_LINES = 12
_LAST_CHARACTERS = 600
_LONGEST_WORDS = 2000


@dataclass(frozen=True)
class Request:
    step: int
    position: int
    action: Action
    ruling: Ruling
    reason: str | None
    workdir: str | None
    diff: Diff | None = None


def ask_for_run(
    ctx: Context,
    tx: Transaction,
    task: StoredTask,
    run: StoredRun,
    requests: Sequence[Request],
    last: Step | None,
    agent_words: str = "",
) -> None:
    """Park a run until a person has decided on the first request.

    `last` is its last command, and `agent_words` the text of the reply that made the calls.
    Those that were made with an earlier one are already known to people, and only get the newer output.
    """
    runs.move(tx, run, "waiting", reason=f"Waiting for {kind_named(requests[0].action.kind).awaited}.")
    known = {(a.step or 0, a.position or 0): a for a in approvals.of_run(tx, run.id)}
    seen = _what_it_printed(last)
    for place, approval in known.items():
        if approval.status == "pending" and place < (requests[0].step, requests[0].position):
            # The run refused it and went on.
            approvals.close(tx, approval, "cancelled")
        elif approval.status == "pending":
            approvals.change(tx, approval.id, **seen)
            deliveries.outdate(tx, approval)
    new = [request for request in requests if (request.step, request.position) not in known]
    if not new:
        return
    shared = seen | {"run_id": run.id, "expires_at": _expiry(task, run.options, tx.now, tx.now)}
    caution = run.options.precheck and kept_outputs.caution(steps.of_run(tx, run.id))
    origin = " ".join(filter(None, [origin_of(run.public()), caution])) or None
    shared |= {"origin": origin, "before_edit": _is_from_before_edit(task, run)}
    shared["agent_words"] = clip(agent_words.strip(), _LONGEST_WORDS) or None
    rules, earlier = Permits(tx, task, run).rules(), approvals.past_commands(tx, task.id, _PAST_REQUESTS)
    past = [uncovered(rules, text) for text in earlier if len(text) <= _LONGEST_TRIED]
    variables = tuple(f"{name}={value}" for name, value in run.options.masked().variables.items())
    own = [_described(r, variables) | _suggestion(r, rules, past, run.options.sandbox) for r in new]
    for request in new:
        if request.diff:
            diffs.put(tx, run.id, request.diff)
    made = [_add(ctx, tx, task, shared | values) for values in own]
    notices.approval_needed(ctx, tx, task, made)


def _what_it_printed(step: Step | None) -> dict[str, Any]:
    if step is None:
        return {}
    end = "\n".join((step.output or "").rstrip().split("\n")[-_LAST_LINES:])
    return {
        "last_command": clip(step.text, 300),
        "last_exit_code": step.exit_code,
        "last_output": end if len(end) <= _LAST_CHARACTERS else f"…{end[-_LAST_CHARACTERS:]}",
    }


def _described(request: Request, variables: tuple[str, ...]) -> dict[str, Any]:
    action, ruling = request.action, request.ruling
    return {
        **{name: getattr(request, name) for name in ("step", "position", "reason", "workdir")},
        **{name: getattr(ruling, name) for name in ("why", "once_only", "outside_sandbox")},
        "kind": action.kind,
        "command": action.text,
        "variables": variables if action.kind == "command" else (),
        "choices": action.choices,
        "read_only_paths": action.read_only_paths if ruling.offers_read_only else (),
        "digest": request.diff and request.diff.digest,
        "host": hosts.entry_for(*action.reaches) if action.reaches and action.kind == "tool" else None,
    }


def _suggestion(
    request: Request, rules: list[str], past: list[list[PlainCommand]], sandboxed: bool
) -> dict[str, Any]:
    """`past` holds, for each earlier request, the parts that the task's rules leave uncovered."""
    open_to_rules = request.action.kind == "command" and not request.ruling.once_only
    if not (open_to_rules and (suggested := suggest(request.action.text, rules, sandboxed=sandboxed))):
        return {}
    covered = sum(bool(parts) and all(covering(suggested, parts)) for parts in past)
    return {"suggested_rules": tuple(suggested), "past_requests": len(past), "past_covered": covered}


def ask_for_task(ctx: Context, tx: Transaction, task_id: str, proposal: Proposal) -> None:
    """One request, with the whole definition, for the trust and the options that an agent wants."""
    task, waiting = tasks.get(tx, task_id), approvals.proposal_of_task(tx, task_id)
    if task is None or waiting | proposal == waiting:
        return
    withdraw(tx, task_id, *FOR_DEFINITION)
    proposal = {name: value for name, value in waiting.items() if name == "trusted"} | proposal
    options = {name: value for name, value in proposal.items() if name != "trusted"}
    risks = [*too_wide(proposal.get("allow", ())), *_lost_guards(task, proposal)]
    values = {
        "kind": "trust" if "trusted" in proposal else "rules",
        "command": _whole(task.definition().model_copy(update=options)),
        "why": " ".join(risks) or None,
        "workdir": task.options.workdir,
        "expires_at": tx.now + duration(task.options.approval_timeout),
    }
    notices.approval_needed(ctx, tx, task, [_add(ctx, tx, task, values, proposal)])


def ask_past_pause(
    ctx: Context, tx: Transaction, task: StoredTask, kind: str, origin: Proposal | None = None
) -> ConflictError:
    """Asks to resume the task, or to run it with `origin`. Returns the error to raise after the commit."""
    approval = approvals.request_for_task(tx, task.id, [kind])
    if approval is None or (origin and origin != approvals.proposal_of_task(tx, task.id, [kind])):
        withdraw(tx, task.id, kind)
        text = origin and origin["input"]
        given = "" if text is None else f"input = {json.dumps(text, ensure_ascii=False)}\n"
        values = {
            "kind": kind,
            "command": given + _whole(task.definition()),
            "why": f"No agent paused it, and {ctx.actor.name} ({ctx.actor.interface}) tried to {kind} it.",
            "workdir": task.options.workdir,
            "expires_at": tx.now + duration(task.options.approval_timeout),
        }
        approval = _add(ctx, tx, task, values, origin)
        notices.approval_needed(ctx, tx, task, [approval])
    return ConflictError(
        f"Task {quoted(task.name)} is paused, and an agent needs an approval to {kind} it. A person has been "
        f"asked, in request {short(approval.id)}. It will {kind} if they approve, so do not try again."
    )


def _lost_guards(task: StoredTask, proposal: Proposal) -> list[str]:
    kept = proposal.get("always_ask", task.options.always_ask)
    return [
        f"It removes {quoted(rule)} from always_ask." for rule in task.options.always_ask if rule not in kept
    ]


def _whole(definition: Definition) -> str:
    # Each value is quoted and the prompt comes last, so that no text can pose as another field.
    fields = {key: value for key, value in definition.masked().written().items() if key != "prompt"}
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
    return "\n".join([*lines, "prompt:", definition.prompt])


def _add(
    ctx: Context, tx: Transaction, task: StoredTask, values: dict[str, Any], proposal: Proposal | None = None
) -> Approval:
    blank: dict[str, Any] = dict.fromkeys(
        ("run_id", "step", "position", "reason", "decided_at", "decided_by", "denial")
    )
    approval = Approval.model_construct(
        id=str(uuid.uuid4()),
        status="pending",
        task_id=task.id,
        task_name=task.name,
        created_at=tx.now,
        **blank | values,
    )
    approvals.add(tx, approval, _reminder(tx.now, approval.expires_at), proposal)
    ctx.audit(tx, "asked", task.id, task.name, audit_detail(approval), approval.run_id)
    return approval


def audit_detail(approval: Approval) -> str:
    digest = f"\nSHA-256 of the change: {approval.digest}" if approval.digest else ""
    return f"{approval.kind} {short(approval.id)}: {clip(approval.command, 4000)}{digest}"


def withdraw(tx: Transaction, task_id: str, *kinds: str) -> None:
    """Withdraw requests about a task that has changed. With no kinds given, all that belong to no run."""
    for approval in approvals.pending_of_task(tx, task_id):
        if approval.kind in kinds if kinds else approval.run_id is None:
            approvals.close(tx, approval, "cancelled")


def note_edit(tx: Transaction, task_id: str) -> None:
    """Mark the requests whose runs no longer match the task, and unmark them if an edit was taken back."""
    waiting = approvals.pending_of_task(tx, task_id)
    if not (waiting and (task := tasks.get(tx, task_id))):
        return
    their_runs = runs.by_id(tx, {each.run_id for each in waiting if each.run_id})
    for approval in waiting:
        run = their_runs.get(approval.run_id or "")
        if run and _is_from_before_edit(task, run) != approval.before_edit:
            approvals.change(tx, approval.id, before_edit=not approval.before_edit)
            deliveries.outdate(tx, approval)


def _is_from_before_edit(task: StoredTask, run: StoredRun) -> bool:
    # A reply and a trial are not meant to do what the task says.
    if run.cause in ("message", "trial") or task.source == tasks.HIDDEN:
        return False
    return (run.prompt, run.options.stored_options()) != (task.prompt, task.options.stored_options())


def retime(tx: Transaction, task_id: str) -> None:
    """Work out each pending request's expiry again, after the task's next run has moved."""
    waiting = approvals.pending_with_options(tx, task_id)
    if not (waiting and (task := tasks.get(tx, task_id))):
        return
    changes = []
    for approval_id, asked_at, expires_at, options in waiting:
        if expires_at > tx.now and (new := _expiry(task, options, asked_at, tx.now)) != expires_at:
            changes.append((approval_id, new, _reminder(asked_at, new)))
    if changes:
        approvals.retime(tx, changes)
        deliveries.outdate_all(tx, task_id)


def expiry_reason(run: StoredRun, approval: Approval) -> str:
    timeout = duration(run.options.approval_timeout)
    gave_way = approval.expires_at < approval.created_at + timeout
    when = "before the task's next slot" if gave_way else f"within {format_duration(timeout)}"
    return kind_of(approval).expiry_reason(when)


def _expiry(task: StoredTask, options: Options, asked_at: datetime, now: datetime) -> datetime:
    """The timeout, unless the request would by then be over an hour old and block a daily-or-slower slot."""
    timeout = asked_at + duration(options.approval_timeout)
    if not task.next_run_at or task.options.overlap == "allow" or not (schedule := schedule_of(task)):
        return timeout
    if (schedule.shortest_gap(now) or _HOUR) < timedelta(days=1):
        return timeout
    offset = jitter_of(task.id, task.options.jitter)
    slot = schedule.next_after(max(asked_at + _HOUR, now) - offset)
    return min(timeout, slot + offset) if slot else timeout


def _reminder(asked_at: datetime, expires_at: datetime) -> datetime:
    return expires_at - min(4 * _HOUR, (expires_at - asked_at) / 4)
