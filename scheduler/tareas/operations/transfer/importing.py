"""Brings in the jobs of a file as paused tasks: all or none, and each only once."""

from collections import Counter, defaultdict, deque
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import Field

from tareas.errors import InputError
from tareas.importing.tareas_file import essence, plain_name
from tareas.operations.context import Context
from tareas.operations.definitions import chains, definitions
from tareas.operations.notices import notices
from tareas.operations.permissions import Permission
from tareas.operations.tasks.troubles import Troubles
from tareas.operations.transfer import exporting
from tareas.operations.transfer.import_plan import Planned, fingerprint, plan, refusal
from tareas.records import Record, Task
from tareas.service.known_secrets import mask_for
from tareas.store.engine.database import Purpose, Transaction
from tareas.store.ledger import audit
from tareas.store.tasks import imported_tasks, tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.task.definition import Definition
from tareas.text import quoted, short
from tareas.text.masking import HIDDEN

_BATCH = 1000
_NOBODY_HEARS = 'there is no channel "default", so nobody hears of its results or failures.'


class ImportReport(Record):
    dry_run: bool
    added: list[Task] = Field(description="In a dry run, those that would be. Their ids are then not kept.")
    existing: list[Task] = Field(description="Tasks that were already there, and are left as they are.")
    left_out: list[str] = Field(description="Each job that made no task, and why.")
    warnings: list[str] = Field(description="What did not carry over, and what may not run as meant.")


def import_tasks(
    ctx: Context,
    format: str,
    text: str,
    *,
    file: Path | None = None,
    dry_run: bool = False,
    trusted: bool = False,
) -> ImportReport:
    ctx.require(Permission.IMPORT)
    if trusted:
        ctx.require(Permission.TRUST)
    with ctx.db.read() as tx:
        now = tx.now
    wanted = plan(ctx.settings, format, text, file, now, trusted=trusted)
    with ctx.db.write() as tx:
        tx.lock_all(Purpose.SYNC)
        chains.lock(tx)
        there = imported_tasks.by_import_key(tx, (entry.key for entry in wanted.tasks))
        changed = [
            entry for entry in wanted.tasks if entry.key in there and _differs(entry, there[entry.key])
        ]
        names = {entry.definition.name for entry in wanted.tasks}
        namesakes = imported_tasks.named(tx, names | {*map(plain_name, names)})
        if format == "tareas":
            # A name that was masked cannot be looked up.
            masked = any(HIDDEN in name for name in names)
            originals = imported_tasks.everything(tx, ctx.scope) if masked else namesakes
            there |= _exported_from_here(ctx, tx, wanted.tasks, there, originals)
        missing = [entry for entry in wanted.tasks if entry.key not in there]
        past = {entry.definition.name for entry in missing if not entry.schedule}
        new = [_apart_from(past, entry) for entry in missing if entry.schedule]
        for start in range(0, len(new), _BATCH):
            _add(ctx, tx, new[start : start + _BATCH], format, now)
        made = imported_tasks.by_import_key(tx, (entry.key for entry in new))
        try:
            chained = _chain(ctx, tx, [*new, *(e for e in wanted.tasks if e.key in there)], made, there)
        except InputError as error:
            raise refusal(file, [str(error)]) from None
        if any(entry.definition.after for entry in new):
            made = imported_tasks.by_import_key(tx, made)
        added = _public(ctx, tx, [made[entry.key] for entry in new])
        existing = _public(ctx, tx, [there[entry.key] for entry in wanted.tasks if entry.key in there])
        if dry_run:
            tx.connection.rollback()
    left_out = wanted.left_out + [f"{e.job.label}: its time has passed." for e in missing if not e.schedule]
    warnings = [*map(_capital, wanted.warnings), *_warnings(ctx, new, namesakes), *chained]
    warnings += [
        f"{_capital(entry.job.label)}: task {short(there[entry.key].id)} came from it and now differs. "
        "It is left as it is; to replace it, delete it and import again."
        for entry in changed
    ]
    mask = mask_for(ctx.settings)
    return ImportReport(
        dry_run=dry_run,
        added=added,
        existing=existing,
        left_out=[_capital(mask(line)) for line in left_out],
        warnings=[*map(mask, warnings)],
    )


def _apart_from(left_out: set[str], entry: Planned) -> Planned:
    if entry.definition.after not in left_out:
        return entry
    entry.job.losses.append(f"it no longer follows {quoted(entry.definition.after)}, which is left out.")
    return replace(
        entry, definition=entry.definition.model_copy(update={"after": None, "after_on": "success"})
    )


def _chain(
    ctx: Context,
    tx: Transaction,
    entries: list[Planned],
    made: dict[str, StoredTask],
    there: dict[str, StoredTask],
) -> list[str]:
    """Binds the followers that were just made, and warns of the links that are not as the file has them."""
    stored = there | made
    by_name = {entry.definition.name: stored[entry.key].id for entry in entries}
    followers = [entry for entry in entries if entry.definition.after]
    if wanted := {made[entry.key].id: entry.definition for entry in followers if entry.key in made}:
        chains.bind_all(ctx, tx, wanted, by_name)
    warnings, new_ids = [], {task.id for task in made.values()}
    for entry in followers:
        task, after = stored[entry.key], entry.definition.after or ""
        label, first_id = _capital(entry.job.label), by_name.get(after)
        if entry.key in there and first_id in new_ids:
            warnings.append(
                f"{label}: it was already here, and does not follow the new {quoted(after)}. "
                f"To link them: tareas edit {short(task.id)} --after {short(first_id)}"
            )
        elif entry.key in made and task.trusted and (bound := tasks.get(tx, task.id)):
            warnings += [f"{label}: {warning}" for warning in chains.warnings(tx, bound)]
    return warnings


def _add(ctx: Context, tx: Transaction, entries: list[Planned], format: str, read_at: datetime) -> None:
    origin: dict[str, Any] = {"source": "person", "owner": ctx.actor.owner}
    rows = [_paused_row(tx, entry, read_at) | origin for entry in entries]
    tasks.add(tx, rows)
    events = []
    for row in rows:
        created = f"imported from {format}{', trusted' if row['trusted'] else ''}"
        for action, detail in (("created", created), ("paused", "Imported tasks start paused.")):
            events.append(ctx.event(tx, action, row["id"], row["name"], detail))
    audit.add(tx, events)


def _paused_row(tx: Transaction, entry: Planned, read_at: datetime) -> dict[str, Any]:
    assert entry.schedule
    row = definitions.new_row(entry.definition, entry.schedule, read_at)
    return definitions.as_paused(row, tx.now) | {"created_at": tx.now, "import_key": entry.key}


def _exported_from_here(
    ctx: Context,
    tx: Transaction,
    entries: list[Planned],
    there: dict[str, StoredTask],
    named: list[StoredTask],
) -> dict[str, StoredTask]:
    """The tasks that a file's entries are copies of, though no import made them."""
    mask, taken = mask_for(ctx.settings), {task.id for task in there.values()}
    alike: defaultdict[str, deque[StoredTask]] = defaultdict(deque)
    for task in named:
        if task.id not in taken and not exporting.obstacle_to(task):
            # As it is exported, or as it is written in the config file.
            exported = (exporting.entry_of(task, tx.now, each).values for each in (mask, None))
            for values in (*exported, task.definition().written()):
                alike[_likeness(values)].append(task)
    found = {}
    for entry in entries if alike else ():
        candidates = deque[StoredTask]() if entry.key in there else alike[_likeness(entry.written.written())]
        while candidates and entry.key not in found:
            if (task := candidates.popleft()).id not in taken:
                found[entry.key] = task
                taken.add(task.id)
    return found


def _likeness(values: dict[str, Any]) -> str:
    # A schedule such as "in 2h" sets `oneshot` by itself, and `starts` has several spellings.
    return fingerprint(essence(values) | {"oneshot": None, "starts": None})


def _differs(entry: Planned, task: StoredTask) -> bool:
    def shown(definition: Definition) -> str:
        return _likeness(definition.written() | {"name": ""})

    lacks_trust = entry.definition.trusted and not task.trusted
    return lacks_trust or shown(task.definition()) not in (shown(entry.definition), shown(entry.written))


def _public(ctx: Context, tx: Transaction, found: list[StoredTask]) -> list[Task]:
    troubles = Troubles(ctx, tx)
    return [task for at in range(0, len(found), _BATCH) for task in troubles.public(found[at : at + _BATCH])]


def _warnings(ctx: Context, new: list[Planned], others: list[StoredTask]) -> list[str]:
    """Each is said once, with the jobs that it is true of."""
    names = Counter([*(task.name for task in others), *(entry.definition.name for entry in new)])
    jobs: defaultdict[str, list[str]] = defaultdict(list)
    for entry in new:
        causes, definition = [*entry.job.losses], entry.definition
        if names[definition.name] > 1:
            causes.append(f"another task is also named {quoted(definition.name)}. Refer to each by its id.")
        if definition.notify is None and not notices.channels_of(ctx, definition):
            causes.append(_NOBODY_HEARS)
        for cause in dict.fromkeys(causes):
            jobs[cause].append(entry.job.label)
    return [f"{_capital(_listed(labels, len(new)))}: {cause}" for cause, labels in jobs.items()]


def _listed(labels: list[str], total: int) -> str:
    return "every new task" if len(labels) == total > 1 else ", ".join(labels)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
