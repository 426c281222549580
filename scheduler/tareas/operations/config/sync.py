"""Makes the config tasks in the database match the file."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from tareas.config.tasks import ConfigTask, read_tasks
from tareas.errors import ConfigError
from tareas.operations.config import reload_holds
from tareas.operations.config.identity import Known, identify, known_tasks
from tareas.operations.config.new_tasks import NewTasks
from tareas.operations.context import Context
from tareas.operations.definitions import chains, definitions, edits, pausing, returning, task_warnings
from tareas.operations.notices import notices
from tareas.operations.permissions import Permission
from tareas.operations.runs import endings
from tareas.records import Record
from tareas.schedules import PastError
from tareas.store.engine.database import Purpose, Transaction
from tareas.store.tasks import chains as stored_chains
from tareas.store.tasks import config_tasks, removed_tasks, tasks
from tareas.store.tasks.config_tasks import ConfigRow
from tareas.store.tasks.tasks import StoredTask
from tareas.store.upkeep import restores
from tareas.task import guards
from tareas.text import quoted

_MAYBE_RENAMED = "it may be a finished one-shot under a new name, so it is paused. If it is not, resume it."
_MAYBE_RUN = "it may have run after the backup, so it is paused. If it has not, resume it."


class SyncReport(Record):
    added: list[str]
    updated: list[str]
    removed: list[str]
    unchanged: int
    warnings: list[str]


def sync(ctx: Context, *, reload: bool = False, at_start: bool = False) -> SyncReport:
    """All or nothing. A broken or missing file raises ConfigError and changes nothing.

    Nobody has said that the file of a `reload` is whole, so it removes no task and takes no guard off.
    """
    ctx.require(Permission.SYNC)
    # One version of the file from start to end.
    ctx = replace(ctx, config=ctx.settings)
    path = ctx.settings.config_path
    if ctx.settings.config_digest is None:
        raise ConfigError([f"There is no config file at {path}, so nothing was changed."])
    # Done before the transaction, which holds locks: this is the slow part for a long file.
    entries = read_tasks(ctx.settings, datetime.now(UTC), at_start=at_start)
    wanted = [(entry, entry.definition.digest()) for entry in entries]
    with ctx.db.write() as tx:
        tx.lock_all(Purpose.SYNC)
        returning.lock(tx)
        stored_chains.lock_config_tasks(tx)
        return _Sync(ctx.acting_as(replace(ctx.actor, interface="config")), tx, reload).apply(wanted)


class _Sync:
    def __init__(self, ctx: Context, tx: Transaction, reload: bool) -> None:
        self.ctx, self.tx, self.path, self.reload = ctx, tx, str(ctx.settings.config_path), reload
        # The id of each task that the reload leaves as it was, by its stored name.
        self.held: dict[str, str] = {}
        # The file's tasks as they are now stored, by name: the id of each, and of the one that it follows.
        self.ids: dict[str, str] = {}
        self.after_ids: dict[str, str | None] = {}
        self.added: list[str] = []
        self.updated: list[str] = []
        # Names by id.
        self.removed: dict[str, str] = {}
        self.unchanged = 0
        self.warnings: list[str] = []
        self.new = NewTasks(ctx, tx, self.path)
        self.marks = config_tasks.finished_marks(tx)
        # The schedules of finished one-shots whose name has left the file and whose task is no longer stored.
        self.lost_marks: set[str] = set()
        self.restored_at = restores.awaiting_sync(tx)
        # The names of those that get a new time to run: they are new, are back, or have another schedule.
        self.timed: set[str] = set()
        # The names of the new ones that a reload stores without their trust and rules.
        self.unarmed: set[str] = set()

    def apply(self, wanted: list[tuple[ConfigTask, str]]) -> SyncReport:
        stored = {row.name: row for row in config_tasks.lock(self.tx)}
        same = {
            row.name: stored.pop(row.name)
            for entry, digest in wanted
            if (row := stored.get(entry.definition.name))
            and (row.config_path == self.path or row.digest == digest)
        }
        entries = [entry for entry, _ in wanted]
        found = self._identify(entries, same.keys(), stored.values())
        staying = {known.task.id for known in found.values()}
        # First, since another task may take the name of one.
        for row in stored.values():
            if row.id not in staying:
                self._remove(row.id)
        for entry, digest in wanted:
            name = entry.definition.name
            if row := same.get(name):
                self._keep(row, entry, digest)
            elif name in self.held:
                continue
            elif known := found.get(name):
                self._take_over(known, entry, digest)
            else:
                self._add(entry)
        self.new.flush()
        self._bind(entries)
        for entry in entries:
            self._hold_back(entry)
        for task_id in config_tasks.held(self.tx).keys() - self.held.values():
            reload_holds.release(self.ctx, self.tx, task_id)
        for task_id, followers in stored_chains.followers(self.tx, [*self.removed], self.ctx.scope).items():
            self.warnings.append(chains.left_behind(self.removed[task_id], followers))
        for name in self.marks:
            config_tasks.unmark(self.tx, name)
            removed_tasks.keep_from_now(self.tx, name)
        return SyncReport(
            added=self.added,
            updated=self.updated,
            removed=[*self.removed.values()],
            unchanged=self.unchanged,
            warnings=self.warnings,
        )

    def _hold_back(self, entry: ConfigTask) -> None:
        name = entry.definition.name
        doubted = self.restored_at and name in self.timed and (entry.runs_once or entry.definition.max_runs)
        if not (doubted or name in self.unarmed) or not (task := tasks.get(self.tx, self.ids.get(name, ""))):
            return
        if doubted and (task.status == "active" or task.paused_by_reload):
            pausing.pause(self.ctx, self.tx, task, "by a restore")
            tasks.change(self.tx, task.id, paused_at=self.restored_at, pause_guarded=True)
            self._warn(entry, _MAYBE_RUN)
        if name in self.unarmed and (task := tasks.get(self.tx, task.id)):
            self._hold(task, f"{self.path} would add this task with commands that run unasked")

    def _identify(
        self, entries: list[ConfigTask], settled: Collection[str], left: Iterable[ConfigRow]
    ) -> dict[str, Known]:
        if not (unsettled := [entry for entry in entries if entry.definition.name not in settled]):
            return {}
        known = known_tasks(self.tx, left)
        for one in known:
            if one.removed and one.removed.finished and one.task.name in self.marks:
                # The "finished" mark belongs to this task, and must not stop another task that takes its
                # name.
                self.marks[one.task.name] = ""
        names = {entry.definition.name for entry in entries}
        self.lost_marks = {schedule for name, schedule in self.marks.items() if name not in names}
        return identify(unsettled, known, self.path, names)

    def _keep(self, task: ConfigRow | StoredTask, entry: ConfigTask, digest: str) -> None:
        name = entry.definition.name
        if (task.digest, task.trusted) == (digest, entry.definition.trusted):
            self.unchanged += 1
        elif self._holds_for_a_guard(task.id, entry):
            self.ids[name] = task.id
            return
        elif self._update(task.id, entry):
            self.updated.append(name)
        else:
            return
        self._own(task, name)

    def _take_over(self, known: Known, entry: ConfigTask, digest: str) -> None:
        task, removed, name = known.task, known.removed, entry.definition.name
        if removed is None:
            self._keep(task, entry, digest)
            return
        same_time = definitions.same_words(task.schedule, entry.definition.schedule)
        late = same_time and entry.runs_once and returning.is_too_late(self.tx, removed)
        if late and removed.finished:
            self._stay_finished(known, entry)
        elif entry.schedule is None and not same_time:
            self._left_out(entry)
        elif task.name not in self.held:
            # It gets its path last, since its old name may be taken.
            origin = {"source": "config", "config_path": None, "former_config_path": self.path}
            task = returning.bring_back(self.ctx, self.tx, removed, pause=late, with_grants=True, **origin)
            self._warn(entry, *[returning.TOO_LATE] * late)
            self.timed.add(name)
            unchanged = (task.digest, task.trusted) == (digest, entry.definition.trusted)
            if (
                unchanged
                or self._holds_for_a_guard(task.id, entry)
                or self._update(task.id, entry, back=True)
            ):
                self.added.append(name)
                self._own(task, name)

    def _stay_finished(self, known: Known, entry: ConfigTask) -> None:
        name = entry.definition.name
        if name != known.task.name:
            self._warn(entry, f"it has had its one run, as {quoted(known.task.name)}. Change its schedule.")
        if self.marks.pop(name, None) is None or (name, self.path) != (known.task.name, known.file):
            config_tasks.mark_finished(self.tx, name, known.task.schedule)
            removed_tasks.follow_file(self.tx, known.task.id, name, self.path)
        self.unchanged += 1

    def _own(self, task: ConfigRow | StoredTask, name: str) -> None:
        if task.config_path != self.path:
            tasks.change(self.tx, task.id, source="config", config_path=self.path, former_config_path=None)
        self.ids[name], self.after_ids[name] = task.id, task.after_id

    def _remove(self, task_id: str) -> None:
        task = tasks.get(self.tx, task_id)
        if task and task.config_path and self.reload:
            self._hold(task, f"{self.path} would remove this task")
        elif task and task.source == "config":
            endings.remove_task(self.ctx, self.tx, task, "taken out of the config file", keep_grants=True)
            self.removed[task.id] = task.name

    def _holds_for_a_guard(self, task_id: str, entry: ConfigTask) -> bool:
        task = tasks.get(self.tx, task_id) if self.reload else None
        if task and (lost := guards.taken_off(task.definition(), entry.definition)):
            self._hold(task, f"{self.path} would take a guard off this task ({', '.join(lost)})")
            return True
        return False

    def _hold(self, task: StoredTask, cause: str) -> None:
        reload_holds.hold(self.ctx, self.tx, task, cause)
        self.held[task.name] = task.id

    def _bind(self, entries: list[ConfigTask]) -> None:
        links: dict[str, str | None] = {}
        changed, held = {*self.added, *self.updated}, {*self.held.values()}
        for entry in entries:
            name, after = entry.definition.name, entry.definition.after
            if self.ids.get(name) in held:
                continue
            if name in self.ids and (first_id := self.ids.get(after or "")) != self.after_ids.get(name):
                links[self.ids[name]] = first_id
            if after and after not in self.ids and name in changed:
                self._warn(entry, f"it follows {quoted(after)}, whose one run is past.")
        chains.bind_config(self.tx, links, {name: self.ids[name] for name in self.added})

    def _add(self, entry: ConfigTask) -> None:
        name = entry.definition.name
        # For a finished one-shot, an earlier release stored only its name and schedule.
        if entry.runs_once and definitions.same_words(self.marks.get(name, ""), entry.definition.schedule):
            del self.marks[name]
            self.unchanged += 1
            return
        try:
            # Read again by the database's clock, which is the one that "in 2h" counts from.
            schedule = entry.schedule
            if not (schedule and schedule.cron):
                schedule = definitions.read_schedule(entry.definition, self.tx.now)
        except PastError:
            self._left_out(entry)
            return
        self._warn(entry, *schedule.warnings, *self._doubts(entry))
        # A finished one-shot had this schedule. This entry may be that task renamed, or a new one, so warn.
        marks = self.lost_marks if entry.runs_once else ()
        if doubted := any(definitions.same_words(mark, entry.definition.schedule) for mark in marks):
            self._warn(entry, _MAYBE_RENAMED)
        definition = entry.definition
        if self.reload and (definition.trusted or definition.allow):
            # The lines that confine it may be still to come.
            definition = definition.model_copy(update={"trusted": False, "allow": ()})
            self.unarmed.add(name)
        self.timed.add(name)
        self.ids[name] = self.new.add(definition, schedule, paused=entry.paused or doubted)
        self.added.append(name)

    def _update(self, task_id: str, entry: ConfigTask, *, back: bool = False) -> bool:
        task = tasks.get(self.tx, task_id)
        assert task
        # One that comes back with another prompt may be a new task that only has the old one's name.
        drop_grants = task.prompt != entry.definition.prompt and (back or entry.writes_its_prompt)
        try:
            ended = definitions.redefine(self.ctx, self.tx, task, entry.definition, drop_grants=drop_grants)
        except PastError:
            self._left_out(entry)
            self._remove(task_id)
            return False
        if ended:
            self._warn(entry, edits.grants_ended(ended))
            notices.grants_ended(self.ctx, self.tx, task, ended)
        if not (definitions.same_words(task.schedule, entry.definition.schedule) and task.oneshot):
            self.timed.add(entry.definition.name)
        if entry.paused and task.paused_by_reload and task.paused_at == task.created_at:
            # It has been held since it was added, from a file that may have lacked this line.
            pausing.pause(self.ctx, self.tx, task, "It starts paused.")
        self._warn(entry, *(entry.schedule.warnings if entry.schedule else ()), *self._doubts(entry))
        return True

    def _doubts(self, entry: ConfigTask) -> Iterator[str]:
        return task_warnings.about_definition(self.ctx.settings, entry.definition.prompt, entry.definition)

    def _left_out(self, entry: ConfigTask) -> None:
        self._warn(entry, f"{quoted(entry.definition.schedule)} is in the past, so the task is left out.")

    def _warn(self, entry: ConfigTask, *causes: str) -> None:
        self.warnings += [f"{self.path}, task {quoted(entry.definition.name)}: {cause}" for cause in causes]
