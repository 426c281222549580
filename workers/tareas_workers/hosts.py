"""Keeps a run on the host that has its files. All the workers of one home are one host."""

from collections.abc import Iterator
from datetime import timedelta

from tareas.config import Settings
from tareas.operations.context import Context
from tareas.operations.definitions.timing import duration
from tareas.operations.runs import endings
from tareas.store.engine.database import Transaction
from tareas.store.runs import runs, steps
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.store.upkeep import processes
from tareas.task.engines import engine_of
from tareas_workers.runs.slots import Share
from tareas_workers.workspace.workspace import default_folder

# How often any worker sees the run again, to judge whether its host is lost.
_LOOK_AGAIN = timedelta(minutes=1)


def with_files_of(settings: Settings, tx: Transaction, task: StoredTask, run: StoredRun) -> str | None:
    """The host that has its own files, or those of the runs that it continues, or its task's folder."""
    for each in _continued(tx, task, run):
        if each.host and each.queue == run.queue and _may_have_written(settings, tx, each):
            return each.host
    return None if run.options.workdir else task.host


def send_back(ctx: Context, tx: Transaction, task: StoredTask, run: StoredRun, host: str) -> bool:
    """For a worker of another host. False if the run may begin there after all."""
    wait_queue, patience = Share(run.queue, "", "", host).wait_queue, ctx.settings.worker.host_wait
    since = (run.wait_queue == wait_queue and run.waiting_since) or tx.now
    reason = f"It waits for a worker of the host {host}, which has its files."
    if (host, run.queue) not in processes.hosts_and_queues(tx):
        if tx.now - since >= duration(patience):
            return _give_up(ctx, tx, task, run, host)
        reason += f" That host is away, and the run fails unless it is back within {patience}."
    ready_at = tx.now + min(_LOOK_AGAIN, duration(patience) or _LOOK_AGAIN)
    runs.move(tx, run, "queued", reason=reason, wait_queue=wait_queue, waiting_since=since, ready_at=ready_at)
    return True


def lost_folder(settings: Settings, tx: Transaction, run: StoredRun) -> endings.Ending | None:
    """The folder may be deleted while its home stays. It would be made again, empty, and nobody told."""
    if not run.host or run.options.workdir or (folder := default_folder(settings.home, run.task_id)).is_dir():
        return None
    own = (step for step in steps.of_run(tx, run.id) if step.kind != "tool")
    if any(step.exit_code is not None or (step.kind, step.status) == ("edit", "done") for step in own):
        return endings.Ending("failed", f"Its folder {folder} is gone, with what its commands wrote there.")
    return None


def _give_up(ctx: Context, tx: Transaction, task: StoredTask, run: StoredRun, host: str) -> bool:
    """Forgets the host, so that losing it costs a task one run, and not every run."""
    patience = ctx.settings.worker.host_wait
    has_own_files = run.host == host and _may_have_written(ctx.settings, tx, run)
    for each in _continued(tx, task, run):
        if each.host == host:
            runs.describe(tx, each.id, host=None)
    if task.host == host:
        tasks.change(tx, task.id, host=None)
    # With no wait, a person has said that disks do not last, so only a run that is half done needs its files.
    if not (duration(patience) or has_own_files):
        return False
    reason = (
        f"Its files are on the host {host}, which was away for longer than [worker] host_wait, {patience}. "
        "A retry, a reply or the next run starts on another host, without those files."
    )
    endings.finish(ctx, tx, task, run, endings.Ending("failed", reason))
    return True


def _continued(tx: Transaction, task: StoredTask, run: StoredRun) -> Iterator[StoredRun]:
    """The run, and then those whose files it needs, newest first."""
    # A removed task no longer says which host has its folder, so its retry follows the run that it repeats.
    follows_retries = task.source == tasks.HIDDEN and not run.options.workdir
    each: StoredRun | None = run
    while each:
        yield each
        earlier: str | None = each.reply_to
        if follows_retries and each.cause == "retry":
            earlier = each.cause_run_id
        each = runs.get(tx, earlier) if earlier else None


def _may_have_written(settings: Settings, tx: Transaction, run: StoredRun) -> bool:
    """Whether it has started a command or an edit, or called a tool while it had a server on its host."""
    # An outside agent's session is there from the start.
    if engine_of(run.model).is_outside and run.finished_at is None:
        return True
    local = {name for name, server in settings.mcp.items() if server.command}
    has_local = not local.isdisjoint(run.options.tools)
    return any(step.permit and (has_local or step.kind != "tool") for step in steps.of_run(tx, run.id))
