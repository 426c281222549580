"""The messages that Tareas sends, and which channels get them."""

from tareas.operations.context import Context
from tareas.records import Approval, Level
from tareas.store import deliveries
from tareas.store.database import Transaction
from tareas.store.deliveries import Message
from tareas.store.runs import StoredRun
from tareas.store.tasks import StoredTask
from tareas.text import short, visible
from tareas.text.times import moment

_ASKS = {"command": "wants to run", "tool": "wants to call", "trust": "asks to be trusted as"}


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
    ctx: Context, tx: Transaction, task: StoredTask, approval: Approval, *, reminder: bool = False
) -> None:
    news = "approval expires soon" if reminder else "approval needed"
    short_id = short(approval.id)
    parts = [
        f"The task {_ASKS[approval.kind]}:\n{visible(approval.command, lines=True)}",
        f"Its reason: {visible(approval.reason)}" if approval.reason else "",
        f"Expires {moment(approval.expires_at, task.timezone)}. "
        f"Answer with: tareas approve {short_id}, or tareas deny {short_id}",
    ]
    body = "\n\n".join(filter(None, parts))
    title, path = f"{visible(task.name)}: {news}", f"/approvals/{approval.id}"
    _send(ctx, tx, task, Message(title, body, "warning", path, approval.run_id, approval.id))


def trust_expired(ctx: Context, tx: Transaction, task: StoredTask) -> None:
    body = "Nobody answered its request to be trusted. It stays untrusted, so each command needs approval."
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
