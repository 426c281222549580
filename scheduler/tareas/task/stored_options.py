"""Reads the options of a stored task or run, which a newer Tareas may have written."""

import json
from functools import lru_cache
from typing import NamedTuple

from pydantic import ValidationError

from tareas.task.definition import Options
from tareas.text import quoted

DAMAGED = "is damaged. Delete it and create it again."


class StoredOptions(NamedTuple):
    options: Options
    """As far as they can be read, so that the task can still be listed, paused and deleted."""
    unknown: tuple[str, ...] = ()
    damaged: bool = False

    @property
    def obstacle(self) -> str | None:
        """Why it must not run here, to follow the task's name. An unknown option may be a restriction."""
        if self.unknown:
            names = ", ".join(map(quoted, self.unknown))
            return f"was made by a newer Tareas: this one does not know {names}. It waits for an upgrade."
        return DAMAGED if self.damaged else None


@lru_cache(maxsize=256)
def read_options(stored: str) -> StoredOptions:
    try:
        return StoredOptions(Options.model_validate_json(stored))
    except ValidationError as error:
        faults = error.errors()
    if any(fault["type"] not in ("extra_forbidden", "literal_error") for fault in faults):
        return StoredOptions(Options.model_construct(), damaged=True)
    unknown = tuple(sorted(str(fault["loc"][0]) for fault in faults))
    known = {name: value for name, value in json.loads(stored).items() if name not in unknown}
    return StoredOptions(Options.model_validate(known), unknown)
