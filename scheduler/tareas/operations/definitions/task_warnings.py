"""What would keep a task from running as meant. Only warnings, since a worker may be elsewhere."""

import difflib
import os
import shutil
from collections.abc import Iterator
from datetime import timedelta
from typing import Literal, NamedTuple

from tareas.config import Settings
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.operations.runs import webhook_text
from tareas.records import Process
from tareas.rules.warnings import too_narrow, too_wide
from tareas.store.engine.database import Transaction
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.store.upkeep import processes
from tareas.task.definition import Options
from tareas.task.engines import engine_of
from tareas.task.option_list import DEFAULT_QUEUE
from tareas.task.variables import warnings_about
from tareas.text import quoted, short

NO_BEAT = "No beat is running, so nothing starts yet. Start one with `tareas up`."
NO_MODEL = "No model is set, so prompts fail when they run. Set TAREAS_MODEL or [agent] model."
DISABLED = "[scheduler] enabled is false, so nothing fires by the clock."
NO_BUBBLEWRAP = (
    "The sandbox needs Linux and bubblewrap, and this host has no bubblewrap. "
    "Commands fail unless the worker has it. Install it with `apt install bubblewrap`."
)

_PROVIDERS = ("anthropic", "openai", "openai-chat", "ollama")
_SLOW_PUBLISH = timedelta(seconds=15)


# Why a task cannot start at all. Its troubles or the page's banner may say the same.
Stoppage = Literal["unreadable", "damaged", "disabled", "no_beat"]


class TaskWarning(NamedTuple):
    text: str
    stoppage: Stoppage | None = None


def about_task(ctx: Context, tx: Transaction, task: StoredTask) -> Iterator[TaskWarning]:
    if task.obstacle:
        yield TaskWarning(task.obstacle, "unreadable")
    if not processes.alive(tx, "beat"):
        yield TaskWarning(NO_BEAT, "no_beat")
    if not ctx.settings.scheduler.enabled:
        yield TaskWarning(DISABLED, "disabled")
    yield from map(TaskWarning, _about_its_needs(ctx, tx, task))


def _about_its_needs(ctx: Context, tx: Transaction, task: StoredTask) -> Iterator[str]:
    options, workers = task.options, processes.alive(tx, "worker")
    serving = [worker for worker in workers if options.queue in worker.queues]
    if workers and not serving:
        yield _unserved(options.queue)
    if not options.model and lacks_model(ctx, serving or workers):
        yield NO_MODEL
    yield from about_definition(ctx.settings, task.prompt, options, _default_model(workers, options))
    if ctx.actor.may(Permission.SEE_GRANTS) and (limit := webhook_text.limit_on_trust(ctx, tx, task)):
        yield limit
    if options.sandbox and not shutil.which("bwrap"):
        yield NO_BUBBLEWRAP
    folder = options.workdir
    if folder and ctx.actor.may(Permission.SEE_FOLDERS) and not os.path.isdir(os.path.expanduser(folder)):  # noqa: PTH111, PTH112
        yield f"There is no folder {quoted(folder)} on this host. Runs fail unless the worker has it."
    # One path of several may well be missing, such as a repository's packed-refs.
    paths = options.readable if ctx.actor.may(Permission.SEE_FOLDERS) else ()
    if paths and not any(os.path.exists(os.path.expanduser(path)) for path in paths):  # noqa: PTH110, PTH111
        yield f"There is no {quoted(paths[0])} on this host. Runs cannot read it unless the worker has it."
    if other := tasks.namesake(tx, task, ctx.scope):
        name = quoted(task.name)
        yield f"Task {short(other)} is also named {name}. Refer to each by its id, or rename one."


def _default_model(workers: list[Process], options: Options) -> str | None:
    return next((w.model for w in workers if w.model and options.queue in w.queues), None)


def about_definition(
    settings: Settings, prompt: str, options: Options, default_model: str | None = None
) -> Iterator[str]:
    """What can be seen without a database. `default_model` is the workers', when it is known."""
    model = options.model or default_model or settings.agent.model
    for named in filter(None, [options.model, *(options.fallback_models or ())]):
        yield from _misspelt_provider(named)
    yield from engine_of(model).warnings_about(prompt)
    yield from warnings_about(options.variables, options.env)
    yield from _about_permissions(options)


def _about_permissions(options: Options) -> Iterator[str]:
    yield from too_wide(options.allow)
    yield from too_narrow((*options.allow, *options.outside_sandbox))
    yield from too_wide(options.outside_sandbox)
    for host in options.hosts:
        if host.partition(":")[0] == "localhost":
            address = host.replace("localhost", "127.0.0.1")
            yield f"hosts: a name never leads to a loopback address. Use {quoted(address)} instead."


def about_run(tx: Transaction, run: StoredRun) -> list[str]:
    """The processes that an unfinished run needs and that are not running, a sentence each."""
    if run.finished_at:
        return []
    silent = _has_gone_silent(tx, run)
    needs_beat = silent or (run.status == "queued" and not run.published_at)
    missing = [NO_BEAT] if needs_beat and not processes.alive(tx, "beat") else []
    if not missing and run.status == "queued" and run.ready_at and tx.now - run.ready_at > _SLOW_PUBLISH:
        missing.append("Beat has not handed it to the workers. Check the broker with `tareas status`.")
    if silent:
        missing.append(f"Its worker {run.worker} has stopped answering. Another will resume it.")
    workers, queue = processes.alive(tx, "worker"), run.options.queue
    if not any(queue in worker.queues for worker in workers):
        missing.append(_unserved(queue) if workers or queue != DEFAULT_QUEUE else "No worker is running.")
    return missing


def _has_gone_silent(tx: Transaction, run: StoredRun) -> bool:
    """Whether half of the run's lease has passed. A healthy worker renews it after a quarter."""
    return bool(run.lease_until and run.renewed_at and tx.now - run.renewed_at > run.lease_until - tx.now)


def lacks_model(ctx: Context, workers: list[Process]) -> bool:
    """The workers decide the model. This process's own setting is only a guess, for when none is alive."""
    if workers:
        return any(worker.model is None for worker in workers)
    return not ctx.settings.agent.model


def _misspelt_provider(model: str) -> Iterator[str]:
    provider, _, name = model.partition(":")
    if provider not in _PROVIDERS:
        # Any looser, and it would doubt real providers such as "gateway/openai-chat".
        for meant in difflib.get_close_matches(provider.lower(), _PROVIDERS, n=1, cutoff=0.8):
            yield f"The provider {quoted(provider)} looks misspelt. Did you mean {quoted(f'{meant}:{name}')}?"


def _unserved(queue: str) -> str:
    return f"No worker serves the queue {quoted(queue)}. Start `tareas worker --queues {queue}`."
