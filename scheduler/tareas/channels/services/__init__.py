"""One module or package for each `kind` of channel. Each has a `Table`, which is its `ChannelTable`."""

import pkgutil
from importlib import import_module

from pydantic import ValidationError

from tareas.channels.chat.interface import ChannelTable
from tareas.text import quoted
from tareas.text.validation_messages import faults_in


def read_table(values: dict[str, object]) -> ChannelTable:
    """Raises ValueError, with every cause."""
    kinds = [module.name for module in pkgutil.iter_modules(__path__)]
    if (kind := str(values.get("kind", "")).strip().lower()) not in kinds:
        raise ValueError(f"kind: expected one of {', '.join(kinds)}, got {quoted(kind[:20])}.")
    table: type[ChannelTable] = import_module(f"{__name__}.{kind}").Table
    try:
        return table.model_validate(values | {"kind": kind})
    except ValidationError as error:
        raise ValueError(" ".join(faults_in(error, table))) from None
