"""Reads the options of a stored task or run, which a newer Tareas may have written."""

import json
from functools import lru_cache
from typing import NamedTuple

from pydantic import ValidationError

from tareas.task.definition import OPTIONS, Options
from tareas.text import quoted

DAMAGED = "is damaged, or holds what only a newer Tareas can read. If no upgrade helps, create it again."


class StoredOptions(NamedTuple):
    options: Options
    """As far as they can be read, so that the task can still be listed, paused and deleted."""
    unknown: tuple[str, ...] = ()
    """Each option, or value of one, as it is named to people."""
    damaged: bool = False

    @property
    def obstacle(self) -> str | None:
        """Why the task must not run here, as words that follow its name.

        An unknown option may be a restriction.
        """
        if self.unknown:
            names = ", ".join(self.unknown)
            return f"was made by a newer Tareas: this one does not know {names}. It waits for an upgrade."
        return DAMAGED if self.damaged else None


@lru_cache(maxsize=256)
def read_options(stored: str) -> StoredOptions:
    try:
        return StoredOptions(Options.model_validate_json(stored))
    except ValidationError as error:
        faults = error.errors()
    if not any(fault["type"] in ("extra_forbidden", "literal_error", "value_error") for fault in faults):
        return StoredOptions(Options.model_construct(), damaged=True)
    values, names = json.loads(stored), sorted({str(fault["loc"][0]) for fault in faults})
    unknown = tuple(f"{n} = {quoted(values[n])}" if n in OPTIONS else quoted(n) for n in names)
    known = {name: value for name, value in values.items() if name not in names}
    return StoredOptions(Options.model_validate(known), unknown)
