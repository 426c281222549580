"""Binds a task's `after` to the task that it names."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tareas.errors import ForbiddenError, InputError, NotFoundError
from tareas.operations.context import Context
from tareas.operations.definitions import agent_rules
from tareas.operations.definitions.timing import schedule_of
from tareas.records.task import Follower
from tareas.store.engine.database import Purpose, Transaction
from tareas.store.tasks import chains, tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.task.chains import NEEDS_AFTER, faults, path_from
from tareas.task.definition import Definition
from tareas.text import quoted
from tareas.text.validation_messages import did_you_mean, in_one_message

# A short word that names no task could be the start of an id by chance.
_SHORTEST_PREFIX = 4


def lock(tx: Transaction) -> None:
    """For a transaction that may bind or rename a task, before it locks one."""
    tx.lock_all(Purpose.CHAINS)


def find(ctx: Context, tx: Transaction, reference: str) -> StoredTask:
    try:
        task = tasks.find(tx, reference, ctx.scope)
        if task.name == reference or len(reference) >= _SHORTEST_PREFIX:
            return task
    except NotFoundError:
        pass
    except InputError as error:
        raise InputError(f"after: {error}") from None
    hint = did_you_mean(reference, tasks.recent_names(tx, ctx.scope))
    raise InputError(f"after: no task matches {quoted(reference)}.{hint}")


def resolve(
    ctx: Context, tx: Transaction, new: Definition, task: StoredTask | None = None, *, said: bool = True
) -> tuple[Definition, dict[str, Any]]:
    """Look up the task that `new.after` names. `task` is the locked task being edited, or None for a new one.

    Returns `new` with `after` as a name, and the columns to change. `said` is true if the caller gave
    `after`. Only then may the name be bound to a different task than before.
    """
    if new.after is None:
        if task and task.after:
            new = new.model_copy(update={"after_on": "success"})
            return new, {"after_id": None, "after_in_config": False, "after_by_agent": False}
        if new.after_on != "success":
            raise InputError(NEEDS_AFTER)
        return new, {}
    first = followed_by(tx, task) if task and new.after == task.after else None
    if first is None and (said or task is None):
        if task is None and new.after == new.name and not tasks.is_named(tx, new.name, ctx.scope):
            raise InputError("after: a task cannot follow itself.")
        first = find(ctx, tx, new.after)
        new = new.model_copy(update={"after": first.name})
    if first is None or (task and (first.id, new.after_on) == (task.after_id, task.after_on)):
        return new, {}
    if task is None or first.id != task.after_id:
        check(ctx, tx, {task.id if task else "new": first.id})
    if agent_rules.apply_to(ctx):
        _check_agent(ctx, tx, new, task, first)
    return new, _bound_to(ctx, first)


def bind_all(
    ctx: Context, tx: Transaction, wanted: Mapping[str, Definition], named: Mapping[str, str] | None = None
) -> None:
    """Gives tasks that were just stored, by id, their definitions' `after` and `after_on`, in any order.

    A name is looked up in `named`, which gives ids, and then among all tasks. Raises InputError for an
    unknown name, a cycle or a limit. The caller has called `lock`.
    """
    links: dict[str, str] = {}
    for task_id, definition in wanted.items():
        if definition.after is None:
            continue
        try:
            first = find(ctx, tx, (named or {}).get(definition.after, definition.after))
        except InputError as error:
            raise InputError(f"Task {quoted(definition.name)}: {error}") from None
        digest = definition.model_copy(update={"after": first.name}).digest()
        values = {"after": first.name, "after_on": definition.after_on, "digest": digest}
        tasks.change(tx, task_id, **values, **_bound_to(ctx, first))
        links[task_id] = first.id
    check(ctx, tx, links)


def bind_config(tx: Transaction, links: Mapping[str, str | None], added: Mapping[str, str]) -> None:
    """`links` are the changes within the file, which was checked as it was read. `added` gives ids by name.

    A config task is known by its name, so one that comes back gets its followers back.
    """
    for task_id, first_id in links.items():
        tasks.change(tx, task_id, after_id=first_id, after_in_config=first_id is not None)
    for task in chains.lock_orphans_of_config(tx, added.keys()) if added else ():
        tasks.change(tx, task.id, after_id=added[task.after or ""])


def followed_by(tx: Transaction, task: StoredTask) -> StoredTask | None:
    first = tasks.get(tx, task.after_id) if task.after_id else None
    return first if first and first.source != tasks.HIDDEN else None


def _bound_to(ctx: Context, first: StoredTask) -> dict[str, Any]:
    by_agent = agent_rules.apply_to(ctx)
    return {"after_id": first.id, "after_in_config": bool(first.config_path), "after_by_agent": by_agent}


def check(ctx: Context, tx: Transaction, new: dict[str, str]) -> None:
    def shown(task_id: str) -> str:
        try:
            return quoted(tasks.find(tx, task_id, ctx.scope).name)
        except NotFoundError:
            return "another task"

    firsts = {*new.values()}
    links = chains.links_above(tx, firsts) | chains.links_below(tx, new.keys())
    links |= chains.links_below(tx, firsts, deep=False) | new
    found = [
        f"Task {shown(task_id)}: {fault}" if len(new) > 1 else fault
        for task_id, fault in faults(links, new, shown)
    ]
    if found:
        raise InputError(in_one_message(found))


def _check_agent(
    ctx: Context, tx: Transaction, new: Definition, task: StoredTask | None, first: StoredTask
) -> None:
    if task and chains.trusted_of_people(tx, [task.id, *chains.links_below(tx, [task.id])]):
        raise ForbiddenError(
            "An agent may not change what starts a person's trusted task, or a task that one follows. "
            "Ask a person to."
        )
    if not first.oneshot and (schedule := schedule_of(first)):
        agent_rules.check_pace(ctx, new, schedule, tx.now, f"{quoted(first.name)}, which it would follow,")


def warnings(tx: Transaction, task: StoredTask) -> Iterator[str]:
    """Where trust does not pass along the task's chain."""
    if task.trusted and task.after_id:
        above = path_from(chains.links_above(tx, [task.id]), task.id)[1:]
        earlier = (tasks.get(tx, task_id) for task_id in above)
        if doubted := next((one for one in earlier if one and not one.by_people), None):
            which = quoted(task.after) if doubted.id == task.after_id else "a task earlier in its chain"
            yield (
                f"It will run untrusted after {which}, which an agent has made or edited: "
                "its commands will then wait for approval."
            )
    if not task.by_people and chains.trusted_of_people(tx, chains.links_below(tx, [task.id])):
        yield "An agent has made or edited it, so the trusted tasks that follow it will run untrusted."


def left_behind(name: str, followers: Sequence[Follower]) -> str:
    """For a task that is being removed."""
    names = ", ".join(quoted(follower.name) for follower in followers)
    return f"{names} followed {quoted(name)}, and will no longer be started by it."
