"""`tareas init`: asks, tries the answers for real, and only then writes the config and the keys."""

import os
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

import tomli_w

from tareas.config import Settings, key_file, load_settings
from tareas.config.home import make_home
from tareas.console.output import complain, remark
from tareas.errors import InputError, TareasError
from tareas.operations.config import checks
from tareas.operations.context import Context, local_actor
from tareas.operations.people import people
from tareas.records import Record
from tareas.setup import channel, model
from tareas.setup.findings import Findings
from tareas.setup.questions import can_ask
from tareas.text import quoted
from tareas.text.private_files import write_new

_T = TypeVar("_T")
_EXAMPLE = """
# Tasks can live here too. Tareas follows this file while it runs.
# [[scheduler.tasks]]
# name = "Morning check"
# schedule = "weekdays at 9am"
# prompt = "Report any disk over 80% full."
"""


class Initialised(Record):
    config: str
    key_file: str
    # The names of the variables that were added to it.
    keys: list[str]
    model: str
    channel: str | None
    # Null if the sandbox works here.
    sandbox_fault: str | None
    warnings: list[str]


def initialise(
    settings: Settings, name: str | None, kind: str | None, flags: channel.Flags, *, no_channel: bool
) -> Initialised:
    if os.path.lexists(path := settings.config_path):
        raise InputError(f"{path} exists, and is left as it is. Edit it, or move it away to start again.")
    if not (kind or no_channel or can_ask()):
        raise InputError("There is no terminal to ask at. Give --model, and --channel KIND or --no-channel.")
    name, kind = name and model.checked(name), kind and channel.checked(kind)
    make_home(settings)
    name, keys, found = _until_it_works(lambda again: _model(settings, name, again=again))
    plan = None if no_channel else _until_it_works(lambda again: _channel(settings, kind, flags, again=again))

    tables: dict[str, object] = {"agent": {"model": name}}
    if plan:
        tables["channels"] = {"default": plan.written}
    added = key_file.add(settings.home, keys | (plan.keys if plan else {}))
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_new(path, tomli_w.dumps(tables) + _EXAMPLE)
    warnings = _add_person(load_settings(path), plan) if plan and plan.user_id else []
    if settings.agent.model not in (None, name):
        warnings.append(f"TAREAS_MODEL is set to {settings.agent.model}, which beats the config file.")
    return Initialised(
        config=str(path),
        key_file=str(settings.home / key_file.NAME),
        keys=added,
        model=name,
        channel=plan.kind if plan else None,
        sandbox_fault=found.sandbox_fault,
        warnings=warnings,
    )


def _until_it_works(step: Callable[[bool], _T]) -> _T:
    """At a terminal, a slip costs only that question."""
    again = False
    while True:
        try:
            return step(again)
        except TareasError as error:
            if not can_ask():
                raise
            complain(str(error))
            remark("Try again, or stop with Ctrl-C.")
            again = True


def _model(settings: Settings, given: str | None, *, again: bool) -> tuple[str, dict[str, str], Findings]:
    name = model.checked(given if given and not again else model.choose(settings))
    keys = model.keys_for(name, settings.home, ask_again=again)
    model.sign_in(settings, name, again=again)
    remark(f"Trying {name}…")
    found = model.try_out(settings, name, keys)
    if found.model_fault:
        kept = f" Keys in {settings.home / key_file.NAME} come first." if key_file.read(settings.home) else ""
        raise TareasError(f"The trial failed. {found.model_fault.rstrip('.')}.{kept}")
    remark("It works.")
    return name, keys, found


def _channel(
    settings: Settings, given: str | None, flags: channel.Flags, *, again: bool
) -> channel.Plan | None:
    if (kind := given if given and not again else channel.choose()) is None:
        return None
    plan = channel.plan(kind, settings.home, flags, ask_again=again)
    [result] = checks.try_channels(settings.model_copy(update={"channels": {"default": plan.table()}}))
    if not result.ok:
        raise TareasError(f"The {plan.kind} channel did not work. {result.error}")
    remark("A test message was sent.")
    return plan


def _add_person(settings: Settings, plan: channel.Plan) -> list[str]:
    """Returns what to tell them, if they could not be added."""
    actor = local_actor("cli")
    try:
        with closing(Context.open(settings, actor)) as ctx:
            if not any(getattr(person, plan.kind) == plan.user_id for person in people.listing(ctx)):
                people.add(ctx, actor.name, "admin", **{plan.kind: plan.user_id})
    except TareasError as error:
        command = f"tareas people add NAME --role admin --{plan.kind} {plan.user_id}"
        return [f"{quoted(actor.name)} could not be added as a person. {error} To approve, run `{command}`."]
    return []
