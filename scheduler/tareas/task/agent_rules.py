"""Which values an agent may give a task's options. Each option says so where it is declared."""

from pathlib import PurePosixPath
from posixpath import normpath
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, create_model

from tareas.errors import ForbiddenError
from tareas.schedules import parse_duration, zone_named
from tareas.task import fields
from tareas.task.definition import OPTIONS, Definition, Options
from tareas.task.engines import engine_of
from tareas.task.options import Option
from tareas.text import quoted

# Fields of a definition, with the values that an agent has asked for.
Proposal = dict[str, Any]

_CAPPED = [name for name, option in OPTIONS.items() if option.agents == "capped"]
_FORCED = [name for name, option in OPTIONS.items() if option.agents == "forced"]
_PROPOSED = [name for name, option in OPTIONS.items() if option.agents == "proposed"]
_NAMED = [name for name, option in OPTIONS.items() if option.agents in ("listed", "under")]
_WAY_OUT = "Leave it out, or ask a person to set it or to allow it under [scheduler.agents]."

if TYPE_CHECKING:
    _LikeTheOptions = BaseModel
else:
    _LikeTheOptions = create_model(
        "_LikeTheOptions",
        __config__=ConfigDict(defer_build=True),
        **{
            name: (Options.model_fields[name].rebuild_annotation(), OPTIONS[name].default)
            for name in _FORCED + _CAPPED
        },
    )


class AgentRules(_LikeTheOptions):
    """[scheduler.agents]. Each capped or forced option adds a key of its own name, type and default."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    max_tasks: fields.Count = 100
    min_interval: fields.Duration = "1m"
    env: fields.Variables = ()
    workdirs: tuple[fields.Folder, ...] = ()
    queues: fields.Labels = ()
    models: tuple[fields.ModelName, ...] = ()
    tools: fields.Labels = ()

    def starting_options(self, parent: Options | None) -> dict[str, Any]:
        """The options that an agent's new task has before it asks for any."""
        limits = {name: min(getattr(self, name), OPTIONS[name].default, key=_size) for name in _CAPPED}
        # Otherwise a sandboxed run could leave its sandbox by scheduling a task.
        limits |= {
            name: max(getattr(self, name), getattr(parent or self, name), key=OPTIONS[name].strictness)
            for name in _FORCED
        }
        # Leave out what equals the default, or it would count as something that somebody set.
        return {name: limit for name, limit in limits.items() if limit != OPTIONS[name].default}

    def check(self, before: Options, after: Definition) -> None:
        # It would spend a person's subscription, whatever `models` lists.
        if after.model != before.model and engine_of(after.model).is_outside:
            raise ForbiddenError("An agent may not give a task an outside agent. Ask a person to.")
        if is_reminder(after):
            before = before.model_copy(update={"model": after.model})
        if fault := self._first_fault(before, after):
            raise ForbiddenError(f"An agent may not {fault}. {_WAY_OUT}")

    def check_edit(
        self, before: Definition, after: Definition, *, own_task: bool, made_by_agent: bool = False
    ) -> None:
        """Raise ForbiddenError if an agent may not make this edit. Pass `after` through `held_back` first."""
        # A new prompt would command them.
        if before.secrets and after.digest() != before.digest():
            raise ForbiddenError("An agent may not change a task that has secrets. Ask a person to.")
        # A task that an agent made may go back to what it could have been made with.
        reset = [n for n in _NAMED if made_by_agent and getattr(after, n) == OPTIONS[n].default]
        self.check(before.model_copy(update={n: getattr(after, n) for n in _PROPOSED + reset}), after)
        script = not engine_of(after.model).has_agent and after.model not in self.models
        if made_by_agent and script and is_reminder(before) and not is_reminder(after):
            raise ForbiddenError(f"An agent may not add a command to a reminder. {_WAY_OUT}")
        # Such a server can have tools that need no approval, and a new prompt would command them.
        servers = sorted({*after.tools} - {"scheduler", "ask", *self.tools})
        if servers and (after.prompt, after.name) != (before.prompt, before.name):
            action = f"rewrite a task that has the tools of {quoted(servers[0])}"
            raise ForbiddenError(f"An agent may not {action}. Ask a person to.")
        raised = [name for name in _CAPPED if _size(getattr(after, name)) > _size(getattr(before, name))]
        raised += _extended(before, after)
        if raised and own_task:
            raise ForbiddenError(f"A run may not raise its own task's {raised[0]}. Ask a person to.")
        # An ended task is not expected to succeed, nor is one that has yet to start.
        moved = [
            name
            for name in ("starts", "ends", "max_runs")
            if getattr(after, name) not in (None, getattr(before, name))
        ]
        if moved and before.expect_success_every and not made_by_agent:
            raise ForbiddenError(
                f"An agent may not set {moved[0]} of a person's task that has expect_success_every. "
                "Ask a person to."
            )

    def could_have_created(self, options: Options) -> bool:
        """Whether an agent could have made a task with these options, whichever models it names."""
        models = {name: getattr(options, name) for name, o in OPTIONS.items() if o.rules_key == "models"}
        return self._first_fault(Options(**self.starting_options(options), **models), options) is None

    def _first_fault(self, before: Options, after: Options) -> str | None:
        changes = ((option, getattr(before, name), getattr(after, name)) for name, option in OPTIONS.items())
        faults = (self._fault(option, old, new) for option, old, new in changes if new != old)
        return next(filter(None, faults), None)

    def _fault(self, option: Option, old: Any, new: Any) -> str | None:
        rule: Any = getattr(self, option.rules_key or option.name, ())
        match option.agents:
            case "capped":
                ceiling = max(rule, old, key=_size)
                return f"raise {option.name} above {ceiling}" if _size(new) > _size(ceiling) else None
            case "listed":
                allowed = {*new} <= {*(old or ()), *rule} if isinstance(new, tuple) else new in rule
            case "under":
                allowed = root_of(new, rule) is not None
            case "forced":
                return f"loosen {option.name}" if option.strictness(new) < option.strictness(old) else None
            case "open" | "closed" | "proposed":
                allowed = option.agents == "open"
        return None if allowed else f"set {option.name} to that value"


def _extended(before: Definition, after: Definition) -> list[str]:
    """The options that ended the task, and now let it go on for longer."""
    zone = zone_named(before.timezone or "UTC")
    limits: dict[str, list[Any]] = {
        "ends": [task.calendar().end(zone) for task in (before, after)],
        "max_runs": [before.max_runs, after.max_runs],
    }
    return [name for name, (old, new) in limits.items() if old and (new is None or new > old)]


def is_reminder(task: Definition) -> bool:
    """It needs no model and runs nothing: its prompt is sent as it is."""
    commands = task.precheck or task.verify or any(line.startswith("$ ") for line in task.prompt.split("\n"))
    return not (engine_of(task.model).has_agent or commands)


def held_back(
    asked: Definition, old: Definition | None, *, moved: bool = False
) -> tuple[Definition, Proposal]:
    """Splits what an agent asked for into what is stored now, and the options that wait for a person.

    Like trust, what was allowed for one definition does not pass to another. `always_ask` allows nothing.
    """
    before = old or Options()
    held = asked.model_copy(update={name: getattr(before, name) for name in _PROPOSED})
    if old and (moved or held.digest() != old.digest()):
        held = held.model_copy(update={name: () for name in _PROPOSED if name != "always_ask"})
    return held, {n: getattr(asked, n) for n in _PROPOSED if getattr(asked, n) != getattr(held, n)}


def _size(limit: str | float) -> float:
    return parse_duration(limit).total_seconds() if isinstance(limit, str) else limit


def root_of(folder: str | None, roots: tuple[str, ...]) -> str | None:
    """The outermost root that a folder is under, going by its spelling. Only a worker can follow links."""
    if folder is None or ".." in PurePosixPath(folder).parts:
        return None
    return min((r for r in roots if PurePosixPath(normpath(folder)).is_relative_to(r)), key=len, default=None)
