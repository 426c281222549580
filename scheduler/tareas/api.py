"""The Python interface."""

import builtins
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, Self
from uuid import UUID

from tareas.config import load_settings
from tareas.config.tasks import anchor_paths
from tareas.operations import tasks
from tareas.operations.approvals import approvals, granting, questions, reruns, trying_commands
from tareas.operations.context import Context, local_actor
from tareas.operations.definitions import edits
from tareas.operations.paging import each
from tareas.operations.runs import diffs, full_log, replies, retries, runs, spending, trials
from tareas.operations.runs.searches import When, search_for
from tareas.operations.tasks import notes
from tareas.operations.transfer import backups, exporting, importing
from tareas.operations.webhooks import managing
from tareas.records import Approval, Diff, Grant, Note, Run, Task, TaskSpend, Transcript, Verdict
from tareas.schedules import zone_named
from tareas.text.files import read_text

log = logging.getLogger(__name__)


class Scheduler:
    """Manages tasks in the database that beat and the workers use. Threads may share one.

    `call` acts for an agent; every other method acts for a person. A task is named by its id, a
    unique prefix of it or a unique name; a run, approval or grant by its id or a unique prefix.
    The object itself will do as well.
    """

    _ctx: Context

    def __init__(self) -> None:
        raise TypeError("Use Scheduler.from_config().")

    @classmethod
    def from_config(cls, path: str | Path | None = None) -> Self:
        """Settings come from the environment and from `path`, else the file that the command line finds."""
        scheduler = object.__new__(cls)
        scheduler._ctx = Context.open(load_settings(path), local_actor("python"))
        return scheduler

    def close(self) -> None:
        self._ctx.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, arguments: Mapping[str, Any] | str, owner: str | None = None) -> dict[str, Any]:
        """Answer one call of the `scheduler` tool. With `owner`, only that owner's tasks exist."""
        from tareas.agents import tool

        owner = None if owner is None else str(owner)
        name = "agent" if owner is None else f"agent of {owner}"
        return tool.call(self._ctx.acting_as(replace(self._ctx.actor, name=name, owner=owner)), arguments)

    def create(
        self, name: str, schedule: str | None = None, prompt: str | None = None, **options: Any
    ) -> Task:
        """`prompt` is always needed, and `schedule` unless the task has `after`."""
        values = {"name": name, "schedule": schedule, "prompt": prompt, **options}
        return tasks.add(self._ctx, anchor_paths(values, Path.cwd()))

    def list(self, *, limit: int | None = None, state: str | None = None) -> builtins.list[Task]:
        return [*each(partial(tasks.listing, self._ctx, state=state), limit)]

    def get(self, task: Task | str | UUID) -> Task:
        return tasks.get(self._ctx, _reference(task))

    def edit(self, task: Task | str | UUID, **changes: Any) -> Task:
        """None puts an option back to its default. A change that ends grants logs a warning."""
        edited = tasks.edit(self._ctx, _reference(task), anchor_paths(changes, Path.cwd()))
        if edited.ended_grants:
            log.warning("%s: %s", edited.task.name, edits.grants_ended(edited.ended_grants))
        return edited.task

    def note(self, task: Task | str | UUID) -> Note:
        """What the task's agent reads in each run."""
        return notes.get(self._ctx, _reference(task))

    def set_note(self, task: Task | str | UUID, text: str) -> Note:
        """An empty text removes it."""
        return notes.replace(self._ctx, _reference(task), text)

    def pause(self, task: Task | str | UUID) -> Task:
        return tasks.pause(self._ctx, _reference(task))

    def resume(self, task: Task | str | UUID) -> Task:
        return tasks.resume(self._ctx, _reference(task))

    def delete(self, task: Task | str | UUID) -> Task:
        return tasks.delete(self._ctx, _reference(task))

    def undelete(self, task: Task | str | UUID) -> Task:
        """Bring back one of `list(state="removed")`."""
        return tasks.undelete(self._ctx, _reference(task)).task

    def run(self, task: Task | str | UUID, input: str | None = None) -> Run:
        """Queue an extra run, and return at once. `input` is data for its model and its commands."""
        return runs.start(self._ctx, _reference(task), text=input)

    def trial(self, task: Task | str | UUID, input: str | None = None, **changes: Any) -> Run:
        """Queue a run with real commands. It tells no channel, and saves neither memory nor `changes`."""
        return trials.start(self._ctx, _reference(task), anchor_paths(changes, Path.cwd()), text=input)

    def retry(self, run: Run | str | UUID) -> Run:
        """Queue a new run of this one's definition and input, and return at once."""
        return retries.retry(self._ctx, _reference(run))

    def runs(
        self,
        task: Task | str | UUID | None = None,
        *,
        limit: int | None = 100,
        search: str | None = None,
        since: When = None,
        until: When = None,
    ) -> builtins.list[Run]:
        """Newest first. `search` gives words of a result, and the times say when it ended."""
        wanted = search_for(search, since, until, zone_named(self._ctx.settings.timezone))
        reference = None if task is None else _reference(task)
        return [*each(partial(runs.listing, self._ctx, task=reference, wanted=wanted), limit)]

    def get_run(self, run: Run | str | UUID) -> Run:
        return runs.get(self._ctx, _reference(run))

    def log(self, run: Run | str | UUID, *, full: bool = False) -> Transcript:
        """The run with its steps. `full` adds what its model was `given`, and whole outputs."""
        return full_log.transcript(self._ctx, _reference(run), full=full)

    def read_file(self, run: Run | str | UUID, name: str) -> bytes:
        """The content of one of the run's `files`."""
        return runs.file(self._ctx, _reference(run), name)

    def diff(self, run: Run | str | UUID) -> Diff:
        """What the run asks to apply or push, or else its latest change. `git apply` takes its `patch`."""
        return diffs.get(self._ctx, _reference(run))

    def spend(self, days: int = 30, *, until: date | str | None = None) -> builtins.list[TaskSpend]:
        """Tasks by spend, highest first, in the UTC days that end with `until`, by default today."""
        return spending.by_task(self._ctx, days=days, until=until).tasks.items

    def cancel(self, run: Run | str | UUID) -> Run:
        return runs.cancel(self._ctx, _reference(run))

    def approvals(self) -> builtins.list[Approval]:
        """The pending ones, oldest first."""
        return [*each(partial(approvals.pending, self._ctx))]

    def approve(
        self,
        approval: Approval | str | UUID,
        *,
        always: bool = False,
        lasting: str | None = None,
        rules: Sequence[str] = (),
        rest_of_run: bool = False,
        together: bool = False,
        read_only: bool = False,
    ) -> Approval:
        decision = approvals.approve(
            self._ctx,
            _reference(approval),
            always=always,
            lasting=lasting,
            rules=rules,
            rest_of_run=rest_of_run,
            together=together,
            read_only=read_only,
        )
        for warning in decision.warnings:
            log.warning("%s: %s", decision.approval.task_name, warning)
        return decision.approval

    def answer(self, question: Approval | str | UUID, text: str) -> Approval:
        return questions.answer(self._ctx, _reference(question), text)

    def reply(self, run: Run | str | UUID, text: str) -> Run:
        """Queue a run that continues this one's conversation, and return at once."""
        return replies.reply(self._ctx, _reference(run), text)

    def permits(self, task: Task | str | UUID, command: str) -> Verdict:
        """Whether the command would run or ask, and why."""
        return trying_commands.verdict(self._ctx, _reference(task), command)

    def deny(
        self, approval: Approval | str | UUID, reason: str | None = None, *, lasting: str | None = None
    ) -> Approval:
        """With `lasting`, such as "2h", the task does not ask about the same again for so long."""
        return approvals.deny(self._ctx, _reference(approval), reason, lasting=lasting)

    def rerun(self, approval: Approval | str | UUID) -> Run:
        """Give up a request from before an edit, and run the task as it is now."""
        return reruns.rerun(self._ctx, _reference(approval))

    def grants(self) -> builtins.list[Grant]:
        return [*each(partial(granting.listing, self._ctx))]

    def revoke(self, grant: Grant | str | UUID) -> Grant:
        return granting.revoke(self._ctx, _reference(grant))

    def webhook(
        self,
        task: Task | str | UUID,
        *,
        rotate: bool = False,
        trust_input: bool | None = None,
        secret: str | None = None,
        events: Sequence[str] | None = None,
    ) -> managing.Webhook:
        """The task's `url` and `secret`, which are made if it has none.

        `rotate` replaces the secret, and so does a `secret` that the sender made. `events` are the only ones
        that start a run, and an empty list is all of them.
        """
        return managing.make(
            self._ctx, _reference(task), rotate=rotate, trust_input=trust_input, secret=secret, events=events
        )

    def remove_webhook(self, task: Task | str | UUID) -> managing.Webhook:
        return managing.remove(self._ctx, _reference(task))

    def import_tasks(
        self, format: str, file: str | Path, *, dry_run: bool = False, trusted: bool = False
    ) -> importing.ImportReport:
        """`format` is "crontab", "openclaw", "hermes" or "tareas". The new tasks are paused."""
        text = read_text(path := Path(file))
        return importing.import_tasks(self._ctx, format, text, file=path, dry_run=dry_run, trusted=trusted)

    def export_tasks(self, *tasks: Task | str | UUID, with_secrets: bool = False) -> exporting.Export:
        """These tasks, or all, as TOML."""
        return exporting.export(self._ctx, [*map(_reference, tasks)], with_secrets=with_secrets)

    def backup(self, file: str | Path) -> backups.Backup:
        """Write the whole database to a file that does not exist yet."""
        return backups.back_up(self._ctx, file)


def _reference(given: Task | Run | Approval | Grant | str | UUID) -> str:
    return given.id if isinstance(given, Task | Run | Approval | Grant) else str(given)
