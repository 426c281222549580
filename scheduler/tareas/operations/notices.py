"""The messages that Tareas sends, and which channels get them."""

from collections.abc import Sequence

from tareas.operations.context import Context
from tareas.records import Approval, Level
from tareas.store import deliveries
from tareas.store.database import Transaction
from tareas.store.deliveries import Message
from tareas.store.runs import StoredRun
from tareas.store.tasks import StoredTask
from tareas.text import clip, short, visible
from tareas.text.permits import asks, how_it_ended
from tareas.text.times import moment


def _send(ctx: Context, tx: Transaction, task: StoredTask, message: Message) -> None:
    channels = task.options.notify
    if channels is None:
        channels = ("default",) if "default" in ctx.settings.channels else ()
    deliveries.add(tx, channels, message)


def about_run(
    ctx: Context, tx: Transaction, task: StoredTask, run: StoredRun, level: Level, news: str, lead: str = ""
) -> None:
    """A run's reason and output, under the task's name and any `news`."""
    title = f"{visible(task.name)}: {news}" if news else visible(task.name)
    late = f"Due {moment(run.due_at, run.timezone)}, and started late." if run.late and run.started_at else ""
    told = () if run.quiet else (run.reason, run.output)
    body = "\n\n".join(part for part in (lead, *told, late) if part)
    _send(ctx, tx, task, Message(title, body, level, f"/runs/{run.id}", run.id))


def approval_needed(
    ctx: Context, tx: Transaction, task: StoredTask, batch: Sequence[Approval], *, reminder: bool = False
) -> None:
    """One message for the requests that were made at once."""
    first, several = batch[0], len(batch) > 1
    answer = f"tareas approve {short(first.id)}"
    if several:
        # A channel may cut the message, and nobody should approve what they have not seen.
        answer = "tareas review"
    parts = [
        f"{len(batch)} requests, which run in this order." if several else "",
        *(_request(approval, several) for approval in batch),
        _last_output(first),
        f"Expires {moment(first.expires_at, task.timezone)}. "
        f"Answer with: {answer if several else f'{answer}, or tareas deny {short(first.id)}'}",
    ]
    title = f"{visible(task.name)}: {'approval expires soon' if reminder else 'approval needed'}"
    body = "\n\n".join(filter(None, parts))
    # It is not sent once its request is decided, so it goes by the one that is likely to be decided last.
    _send(
        ctx, tx, task, Message(title, body, "warning", f"/approvals/{first.id}", first.run_id, batch[-1].id)
    )


def _request(approval: Approval, with_id: bool) -> str:
    name = f" ({short(approval.id)})" if with_id else ""
    text = clip(approval.command, 1000) if with_id else approval.command
    asked = f"The task {asks(approval)}{name}:\n{visible(text, lines=True)}"
    return f"{asked}\n\nIts reason: {visible(approval.reason)}" if approval.reason else asked


def _last_output(approval: Approval) -> str:
    if approval.last_command is None:
        return ""
    lines = visible(approval.last_output or "", lines=True).splitlines()
    lead = f"Its last command {how_it_ended(approval)}: {visible(approval.last_command)}"
    return "\n".join([lead, *(f"| {line}" for line in lines)])


def request_for_task_expired(ctx: Context, tx: Transaction, task: StoredTask, approval: Approval) -> None:
    body = "Nobody answered its request to be trusted. It stays untrusted, so each command needs approval."
    if approval.kind == "rules":
        body = "Nobody answered its request for rules, hosts or paths, so they do not hold."
    _send(
        ctx,
        tx,
        task,
        Message(f"{visible(task.name)}: approval expired", body, "warning", f"/tasks/{task.id}"),
    )


def overdue(ctx: Context, tx: Transaction, task: StoredTask) -> None:
    last = task.last_success_at
    body = f"It last succeeded {moment(last, task.timezone)}." if last else "It has never succeeded."
    if task.status == "paused":
        body += " It is paused."
    title = f"{visible(task.name)}: no success for {task.options.expect_success_every}"
    _send(ctx, tx, task, Message(title, body, "failure", f"/tasks/{task.id}"))
