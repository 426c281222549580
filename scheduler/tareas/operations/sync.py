"""Makes the config tasks in the database match the file."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from tareas.config.tasks import ConfigTask, read_tasks
from tareas.errors import ConfigError
from tareas.operations import chains, definitions, endings, task_warnings
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.records import Record
from tareas.schedules import PastError
from tareas.store import audit, tasks
from tareas.store import chains as stored_chains
from tareas.store.database import Purpose, Transaction
from tareas.store.tasks import ConfigRow
from tareas.text import quoted

_BATCH = 1000


class SyncReport(Record):
    added: list[str]
    updated: list[str]
    removed: list[str]
    unchanged: int
    warnings: list[str]


def sync(ctx: Context) -> SyncReport:
    """All or nothing. A broken or missing file raises ConfigError and changes nothing."""
    ctx.require(Permission.SYNC)
    # One version of the file from start to end.
    ctx = replace(ctx, config=ctx.settings)
    path = ctx.settings.config_path
    if ctx.settings.config_digest is None:
        raise ConfigError([f"There is no config file at {path}, so nothing was changed."])
    # Done before the transaction, which holds locks: this is the slow part for a long file.
    wanted = [(entry, entry.definition.digest()) for entry in read_tasks(ctx.settings, datetime.now(UTC))]
    with ctx.db.write() as tx:
        tx.lock_all(Purpose.SYNC)
        chains.lock(tx)
        stored_chains.lock_config_tasks(tx)
        return _Sync(ctx.acting_as(replace(ctx.actor, interface="config")), tx).apply(wanted)


class _Sync:
    def __init__(self, ctx: Context, tx: Transaction) -> None:
        self.ctx, self.tx, self.path = ctx, tx, str(ctx.settings.config_path)
        # Ids by name.
        self.added: dict[str, str] = {}
        self.updated: list[str] = []
        self.warnings: list[str] = []
        self.rows: list[dict[str, Any]] = []

    def apply(self, wanted: list[tuple[ConfigTask, str]]) -> SyncReport:
        stored = {row.name: row for row in tasks.lock_config_rows(self.tx, self.path)}
        before = dict(stored)
        marks = tasks.finished_marks(self.tx)
        unchanged = 0
        for entry, digest in wanted:
            definition = entry.definition
            row = stored.pop(definition.name, None)
            once = definition.oneshot or entry.schedule is None or entry.schedule.once
            if (
                row is None
                and once
                and definitions.same_words(marks.get(definition.name, ""), definition.schedule)
            ):
                del marks[definition.name]
                unchanged += 1
            elif row is None:
                self._add(entry)
            elif (row.digest, row.trusted) == (digest, definition.trusted):
                unchanged += 1
            elif not self._update(row, entry):
                stored[row.name] = row
        self._flush()
        self._bind([entry for entry, _ in wanted], {n: row for n, row in before.items() if n not in stored})
        left = stored_chains.followers(self.tx, [row.id for row in stored.values()], self.ctx.scope)
        leaving = {row.id for row in stored.values()}
        for row in stored.values():
            if staying := [task for task in left.get(row.id, ()) if task.id not in leaving]:
                self.warnings.append(chains.left_behind(row.name, staying))
            if task := tasks.get(self.tx, row.id):
                endings.remove_task(self.ctx, self.tx, task, "taken out of the config file")
        for name in marks:
            tasks.unmark(self.tx, name)
        return SyncReport(
            added=[*self.added],
            updated=self.updated,
            removed=[*stored],
            unchanged=unchanged,
            warnings=self.warnings,
        )

    def _bind(self, entries: list[ConfigTask], kept: dict[str, ConfigRow]) -> None:
        ids = {name: row.id for name, row in kept.items()} | self.added
        links: dict[str, str | None] = {}
        for entry in entries:
            name, after = entry.definition.name, entry.definition.after
            bound = kept[name].after_id if name in kept else None
            if name in ids and (first_id := ids.get(after or "")) != bound:
                links[ids[name]] = first_id
            if after and after not in ids and (name in self.added or name in self.updated):
                self._warn(entry, f"it follows {quoted(after)}, whose one run is past.")
        chains.bind_config(self.tx, links, self.added)

    def _add(self, entry: ConfigTask) -> None:
        try:
            # Read again by the database's clock, which is the one that "in 2h" counts from.
            schedule = entry.schedule
            if not (schedule and schedule.cron):
                schedule = definitions.read_schedule(entry.definition, self.tx.now)
        except PastError:
            self._left_out(entry)
            return
        self._warn(entry, *schedule.warnings, *self._doubts(entry))
        row = definitions.new_row(entry.definition, schedule, self.tx.now)
        # With every key, since the rows of a batch are inserted together.
        row = {"paused_at": None, "paused_run_at": None} | (
            definitions.as_paused(row, self.tx.now) if entry.paused else row
        )
        self.rows.append(row | {"source": "config", "config_path": self.path})
        self.added[entry.definition.name] = row["id"]
        if len(self.rows) == _BATCH:
            self._flush()

    def _flush(self) -> None:
        rows, self.rows = self.rows, []
        if rows:
            tasks.add(self.tx, rows)
            events = [("created", row, "trusted" if row["trusted"] else None) for row in rows]
            events += [("paused", row, "The file says paused = true.") for row in rows if row["paused_at"]]
            event = partial(self.ctx.event, self.tx)
            audit.add(self.tx, [event(action, row["id"], row["name"], why) for action, row, why in events])

    def _update(self, row: ConfigRow, entry: ConfigTask) -> bool:
        task = tasks.get(self.tx, row.id)
        assert task
        try:
            definitions.redefine(self.ctx, self.tx, task, entry.definition, drop_grants=False)
        except PastError:
            self._left_out(entry)
            return False
        self._warn(entry, *(entry.schedule.warnings if entry.schedule else ()), *self._doubts(entry))
        self.updated.append(row.name)
        return True

    def _doubts(self, entry: ConfigTask) -> Iterator[str]:
        return task_warnings.about_definition(self.ctx.settings, entry.definition.prompt, entry.definition)

    def _left_out(self, entry: ConfigTask) -> None:
        self._warn(entry, f"{quoted(entry.definition.schedule)} is in the past, so the task is left out.")

    def _warn(self, entry: ConfigTask, *causes: str) -> None:
        self.warnings += [f"{self.path}, task {quoted(entry.definition.name)}: {cause}" for cause in causes]
