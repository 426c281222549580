"""What the rest of Tareas may know of an engine. Each module here has the `TRAITS` of one."""

import pkgutil
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from importlib import import_module
from typing import NamedTuple


class Traits(NamedTuple):
    """The defaults are the built-in agent's, which takes every model that no other engine does."""

    # The module of `tareas_workers.engines` that has its `run`, and a pattern for the models that choose it.
    module: str = "builtin.agent"
    models: str = ""
    # A model reads the prompt and chooses the commands, so it spends, and text can steer it.
    has_agent: bool = True
    # Tareas itself calls the model, so prices, fallbacks and waiting out an outage apply.
    calls_model: bool = True
    # Another program is the agent. It has a login, and a session on the host that began the run.
    is_outside: bool = False
    # What `max_steps` counts.
    step: str = "model call"
    takes_replies: bool = True
    writes_markdown: bool = True
    # What `tareas up` prints after the model's name.
    aside: str = ""
    # Why it cannot follow a prompt, given the task's verify command.
    fault_in: Callable[[str, str | None], str | None] = lambda *_: None
    warnings_about: Callable[[str], Iterable[str]] = lambda _: ()


@lru_cache(maxsize=1000)
def engine_of(model: str | None) -> Traits:
    found = (import_module(f"{__name__}.{module.name}").TRAITS for module in pkgutil.iter_modules(__path__))
    return next((traits for traits in found if re.fullmatch(traits.models, model or "")), Traits())
