"""The messages that Tareas sends, and which channels get them."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from tareas.changes import wording
from tareas.channels.content.wording import one_line
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.context import Context
from tareas.operations.definitions import edits
from tareas.records import Approval, Diff, Level
from tareas.records.delivery import OutputFormat
from tareas.records.permits import BEFORE_EDIT, how_it_ended, read_only_offer
from tareas.store.deliveries import deliveries
from tareas.store.deliveries.deliveries import Address, Message
from tareas.store.deliveries.delivery_order import INSTALLATION
from tareas.store.engine.database import Transaction
from tareas.store.runs import diffs, files, runs
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks.tasks import StoredTask
from tareas.task.definition import Options
from tareas.task.engines import engine_of
from tareas.text import clip, prose, short, visible
from tareas.text.times import moment

# Request ids, amounts and times differ between alerts that have one cause. A status such as 401 does not.
_PARTICULARS = re.compile(r"(?<![\w.,$-])(?!\d{1,3}[.,]?(?![\w.,]))[\w.,$-]*\d[\w.,-]*")
_LONGEST_CAUSE = 300
_LONGEST_DIFF = 3000
_WITHHELD = (
    "This channel's daily quota is nearly used up, and the rest is kept for requests and alerts. "
    "Until it is renewed, read results on the web page or with: tareas runs"
)


def channels_of(ctx: Context, options: Options) -> tuple[str, ...]:
    if options.notify is None:
        return ("default",) if "default" in ctx.settings.channels else ()
    return options.notify


def installation_channels(ctx: Context) -> tuple[str, ...]:
    channels = ctx.settings.channels
    return ("default",) if "default" in channels else tuple(channels)


def about_installation(ctx: Context, tx: Transaction, title: str, body: str, level: Level) -> None:
    deliveries.add(tx, INSTALLATION, dict.fromkeys(installation_channels(ctx)), Message(title, body, level))


def results_withheld(tx: Transaction, channel: str) -> None:
    """Once a day, on the channel itself, whose silence would otherwise look like having no news."""
    message = Message("Tareas: results are not being sent", _WITHHELD, "warning", "/results")
    if not deliveries.was_added(tx, channel, message.title, tx.now - timedelta(hours=20)):
        deliveries.add(tx, INSTALLATION, {channel: None}, message)


def _send(
    ctx: Context, tx: Transaction, task: StoredTask, message: Message, thread: Address | None = None
) -> None:
    """To the task's channels, and to the thread of a run that a message started."""
    channels: dict[str, Address | None] = dict.fromkeys(channels_of(ctx, task.options))
    if (made_in := Address.load(task.chat)) and made_in.channel in channels:
        channels[made_in.channel] = made_in
    deliveries.add(tx, task.id, channels | ({thread.channel: thread} if thread else {}), message)


def _alert(message: Message, news: str, cause: str) -> Message:
    """One that may go in a summary."""
    cause = cause.partition("\n")[0]
    key = hashlib.sha256(f"{news} {_PARTICULARS.sub('', cause[:_LONGEST_CAUSE])}".encode(errors="replace"))
    if len(cause) > _LONGEST_CAUSE:
        cause = cause[:_LONGEST_CAUSE].rpartition(" ")[0] + " …"
    return replace(message, news=news, cause=cause, cause_key=key.hexdigest()[:16])


def _task_alert(task: StoredTask, news: str, body: str, level: Level, *, linked: bool = True) -> Message:
    path = f"/tasks/{task.id}" if linked else None
    return _alert(Message(f"{one_line(task.name)}: {news}", body, level, path), news, body)


def _of_run(run: StoredRun, title: str, level: Level, text: str | None, output: str | None) -> Message:
    body = "\n\n".join(filter(None, [text, output]))
    message = Message(title, body, level, f"/runs/{run.id}", run.id)
    if not output:
        return message
    return replace(message, output_at=len(body) - len(output), output_format=_format_of(run, output))


def _format_of(run: StoredRun, output: str) -> OutputFormat | None:
    # A failed run's output may be what its precheck or verify printed.
    checks_failed = run.status != "succeeded" and (run.options.precheck or run.options.verify)
    if engine_of(run.model).writes_markdown and not checks_failed:
        return "markdown"
    return "columns" if re.search(r"[\n\t]|  ", output) else None


def answer_to_message(ctx: Context, tx: Transaction, task: StoredTask, run: StoredRun) -> None:
    """Somebody is waiting for it, so it is sent however the run ended."""
    news = "reply" if run.status == "succeeded" else f"reply {run.status}"
    title = "" if run.scheduling and run.status == "succeeded" else f"{one_line(task.name)}: {news}"
    message = _of_run(
        run, title, "success" if run.status == "succeeded" else "failure", run.reason, run.output
    )
    if thread := Address.load(run.chat):
        deliveries.add(tx, task.id, {thread.channel: thread}, message)
    else:
        _send(ctx, tx, task, message)


def changed_by_agent(ctx: Context, tx: Transaction, task: StoredTask, action: str, detail: str = "") -> None:
    """`task` is as it was before, so that the change cannot keep its own news from anyone."""
    if ctx.actor.agent and task.source != "agent":
        body = f"It was {action} by {visible(ctx.actor.name)} ({ctx.actor.interface}). {detail}".strip()
        _send(
            ctx,
            tx,
            task,
            _task_alert(task, f"{action} by an agent", body, "warning", linked=action != "deleted"),
        )


def grants_ended(ctx: Context, tx: Transaction, task: StoredTask, count: int) -> None:
    """Whoever saves the config file may never see the log of the process that reads it."""
    body = f"It was changed in {task.config_path or 'the config file'}. {edits.grants_ended(count)}"
    _send(ctx, tx, task, _task_alert(task, "grants ended", body, "warning"))


def about_run(
    ctx: Context, tx: Transaction, task: StoredTask, run: StoredRun, level: Level, news: str, lead: str = ""
) -> None:
    """A run's reason and output, under the task's name and any `news`."""
    title = f"{one_line(task.name)}: {news}" if news else one_line(task.name)
    late = f"Due {moment(run.due_at, run.timezone)}, and started late." if run.late and run.started_at else ""
    reason, output = (None, None) if run.quiet else (run.reason, run.output)
    message = _of_run(run, title, level, "\n\n".join(filter(None, [lead, reason, late])), output)
    if run.status == "succeeded":
        is_result = not run.quiet and task.options.notify_on == "always"
    else:
        is_result = bool(files.of_run(tx, run.id))
    cause = "" if level == "success" else run.reason or ""
    _send(ctx, tx, task, message if is_result else _alert(message, news, cause))


def approval_needed(
    ctx: Context, tx: Transaction, task: StoredTask, batch: Sequence[Approval], *, reminder: bool = False
) -> None:
    """One message for the requests that were made at once."""
    first, several = batch[0], len(batch) > 1
    run = runs.get(tx, first.run_id) if first.run_id else None
    if run and run.trial:
        return
    answer = f"tareas {kind_of(first).how_to_answer()}"
    if several:
        # A channel may cut the message, and nobody should approve what they have not seen.
        answer = "tareas review"
    shown = diffs.of_requests(tx, batch)
    parts = [
        f"{len(batch)} requests, which run in this order." if several else "",
        *(_request(approval, shown.get(approval.id), several) for approval in batch),
        first.agent_words and f"The agent wrote:{_set_apart(prose(first.agent_words))}",
        f"{BEFORE_EDIT} To run it as it is now: tareas rerun {short(first.id)}" if first.before_edit else "",
        first.origin,
        _last_output(first),
        next(
            (
                read_only_offer(a, f"tareas approve {short(a.id)} --read-only")
                for a in batch
                if a.read_only_paths
            ),
            "",
        ),
        f"Expires {moment(first.expires_at, task.timezone)}. "
        f"Answer with: {answer if several else f'{answer}, or tareas deny {short(first.id)}'}",
    ]
    title = f"{one_line(task.name)}: {kind_of(first).news[reminder]}"
    body = "\n\n".join(filter(None, parts))
    message = Message(title, body, "warning", f"/approvals/{first.id}", first.run_id, first.id)
    _send(ctx, tx, task, message, Address.load(run.chat) if run else None)


def _set_apart(text: str) -> str:
    return "".join(f"\n| {line}" for line in text.splitlines())


def _request(approval: Approval, diff: Diff | None, with_id: bool) -> str:
    kind, name = kind_of(approval), f" ({short(approval.id)})" if with_id else ""
    text = clip(approval.command, 1000) if with_id else approval.command
    text = prose(text) if kind.takes_answer else visible(text, lines=True)
    asked = f"The task {kind.asks}{name}:" + ("" if diff and kind.text_is_summary else f"\n{text}")
    if diff:
        asked += _diff(approval, diff)
    if approval.variables:
        asked += "\n\nWith the variables:" + "".join(f"\n| {visible(line)}" for line in approval.variables)
    asked += "".join(f"\n- {one_line(choice)}" for choice in approval.choices)
    return f"{asked}\n\nIts reason: {one_line(approval.reason)}" if approval.reason else asked


def _diff(approval: Approval, diff: Diff) -> str:
    long = wording.is_long(diff) or len(text := wording.as_text(diff)) > _LONGEST_DIFF
    lines = wording.summary(diff, wording.FEW_FILES) if long else text.split("\n")
    rest = f"\nThe diff is too long to show. Read it with: tareas diff {short(approval.run_id or '')}"
    return "".join(f"\n| {line}" for line in lines) + (rest if long else "")


def _last_output(approval: Approval) -> str:
    if approval.last_command is None:
        return ""
    lead = f"Its last command {how_it_ended(approval)}: {visible(approval.last_command)}"
    return lead + _set_apart(prose(approval.last_output or ""))


def request_for_task_expired(ctx: Context, tx: Transaction, task: StoredTask, approval: Approval) -> None:
    _send(ctx, tx, task, _task_alert(task, "approval expired", kind_of(approval).expiry, "warning"))


def not_started_after(ctx: Context, tx: Transaction, task: StoredTask, first: str, reason: str) -> None:
    body = f"{reason}\n\nIt was to run after {one_line(first)}. Further skips are told at most once a day."
    _send(ctx, tx, task, _task_alert(task, "skipped", body, "failure"))


def overdue(ctx: Context, tx: Transaction, task: StoredTask) -> None:
    last = task.last_success_at
    body = f"It last succeeded {moment(last, task.timezone)}." if last else "It has never succeeded."
    if task.status == "paused":
        body += " It is paused."
    news = f"no success for {task.options.expect_success_every}"
    # Each task has its own last success, which is no cause that they share.
    _send(ctx, tx, task, _alert(_task_alert(task, news, body, "failure"), news, ""))
