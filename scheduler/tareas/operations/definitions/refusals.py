"""Refuses a task whose guard would guard nothing, and holds back one that is already stored."""

from collections.abc import Mapping
from functools import cached_property

from tareas.config import idle_guards, prices
from tareas.errors import ConflictError, InputError
from tareas.operations.context import Context
from tareas.store.engine.database import Transaction
from tareas.store.tasks.tasks import StoredTask
from tareas.store.upkeep import processes
from tareas.task.definition import Definition, Options
from tareas.text import quoted


class Refusals:
    def __init__(self, ctx: Context, tx: Transaction) -> None:
        self._settings, self._tx = ctx.settings, tx

    @cached_property
    def _default_models(self) -> Mapping[str, str]:
        """By queue. The workers decide the model, and this process may not have been told it."""
        workers = processes.alive(self._tx, "worker")
        return {queue: worker.model for worker in workers if worker.model for queue in worker.queues}

    def faults(self, options: Options, prompt: str, trusted: bool) -> dict[str, str]:
        settings, model = self._settings, self._settings.agent.model
        asks_more = options.effort or idle_guards.uses_search(settings, options)
        if not options.model and (asks_more or "$ " in prompt or prices.cap_was_set(settings, options)):
            model = self._default_models.get(options.queue, model)
        return idle_guards.faults(settings, options, prompt, trusted=trusted, default_model=model)

    def check(self, new: Definition, old: StoredTask | None = None) -> None:
        """Only a new fault counts, so that a stored task can be mended, or distrusted, a step at a time."""
        known = self.faults(old.options, old.prompt, old.trusted).values() if old else ()
        found = self.faults(new, new.prompt, new.trusted).values()
        if added := [fault for fault in found if fault not in known]:
            raise InputError(" ".join(added))

    def why_it_waits(self, options: Options, prompt: str, trusted: bool) -> str | None:
        """Why the task cannot run, as words that follow its name in a sentence."""
        found = self.faults(options, prompt, trusted)
        return f"waits until it is changed: {' '.join(found.values())}" if found else None

    def obstacle(self, task: StoredTask) -> str | None:
        cause = self.why_it_waits(task.options, task.prompt, task.trusted)
        return cause and f"Task {quoted(task.name)} {cause}"

    def require_runnable(self, task: StoredTask) -> None:
        if obstacle := task.obstacle or self.obstacle(task):
            raise ConflictError(obstacle)
