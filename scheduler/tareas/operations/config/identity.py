"""Which stored task an entry of the config file is, when its name and its file do not say."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from tareas.config.tasks import ConfigTask
from tareas.store.engine.database import Transaction
from tareas.store.tasks import config_tasks, removed_tasks, tasks
from tareas.store.tasks.config_tasks import ConfigRow
from tareas.store.tasks.removed_tasks import RemovedTask
from tareas.store.tasks.tasks import StoredTask
from tareas.task.definition import OPTIONS, Definition


@dataclass(frozen=True)
class Known:
    """A task that is or was in a config file."""

    task: StoredTask
    file: str
    removed: RemovedTask | None = None

    @cached_property
    def definition(self) -> Definition:
        return self.task.definition()


def identify(
    entries: Sequence[ConfigTask], known: Sequence[Known], path: str, names: Collection[str]
) -> dict[str, Known]:
    """Match each entry, by its name, to a stored task. If several match equally well, the first is taken.

    `names` are the names of all the entries in the file at `path`.
    """
    gone = {file for file in {one.file for one in known} if not os.path.lexists(file)}
    # A stored task whose file is no longer there has moved with it.
    own = [one for one in known if one.file == path or (one.file in gone and not one.removed)]
    renamed = [one for one in own if one.task.name not in names]
    live = [one for one in renamed if not one.removed]
    surest_first: list[tuple[Sequence[Known], Callable[[Definition], Hashable]]] = [
        (known, lambda task: (task.name, _likeness(task))),
        (live, lambda task: (_likeness(task), task.after)),
        # The task that it follows may have been renamed too.
        (live, _likeness),
        ([one for one in own if one.file == path], lambda task: task.name),
        (known, lambda task: (task.name, task.prompt)),
        (own, lambda task: task.name),
        (renamed, _likeness),
    ]
    found: dict[str, Known] = {}
    taken: set[str] = set()
    for candidates, key in surest_first:
        if not (waiting := [entry.definition for entry in entries if entry.definition.name not in found]):
            break
        free: defaultdict[Hashable, deque[Known]] = defaultdict(deque)
        for one in candidates:
            if one.task.id not in taken:
                free[key(one.definition)].append(one)
        for definition in waiting if free else ():
            if alike := free.get(key(definition)):
                found[definition.name] = alike.popleft()
                taken.add(found[definition.name].task.id)
    return found


def _likeness(task: Definition) -> Hashable:
    return (
        *task.schedule.lower().split(),
        task.timezone,
        task.prompt,
        *(getattr(task, name) for name in OPTIONS),
    )


def known_tasks(tx: Transaction, left: Iterable[ConfigRow]) -> list[Known]:
    """The tasks that an entry with a new name may be. `left` are the stored ones that no entry names."""
    live = sorted(tasks.by_id(tx, [row.id for row in left]).values(), key=lambda task: task.seq)
    known = [Known(task, task.config_path or "") for task in live]
    known += [Known(task, file) for task, file in config_tasks.lock_undeleted(tx)]
    known += [Known(one.task, one.file or "", one) for one in removed_tasks.from_config(tx)]
    # The file must not give its trust to what an agent has shaped.
    return [one for one in known if one.task.by_people]
