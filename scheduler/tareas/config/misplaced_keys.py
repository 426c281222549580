"""Finds what looks like ours but stands where it is ignored."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel

from tareas.config.settings import AgentTable, SchedulerTable, Tables, WorkerTable
from tareas.text import quoted

_TABLES: dict[str, type[BaseModel]] = {
    "worker": WorkerTable,
    "agent": AgentTable,
    "scheduler": SchedulerTable,
}
_TABLE_OF = {key: name for name, table in _TABLES.items() for key in table.model_fields}


class Misplaced(NamedTuple):
    advice: str
    is_fault: bool
    """Plainly ours, and ignoring it could delete every config task. The rest may be another program's."""


def misplaced_in(document: Mapping[str, Any]) -> Iterator[Misplaced]:
    for name, value in document.items():
        if name in Tables.model_fields:
            continue
        if isinstance(value, list):
            if any(isinstance(entry, dict) and {"schedule", "prompt"} <= entry.keys() for entry in value):
                yield Misplaced(
                    f"tasks under [[{name}]] would be ignored. Did you mean [[scheduler.tasks]]?", True
                )
        elif isinstance(value, dict):
            yield from _misspelt(name, value)
        elif table := _TABLE_OF.get(name):
            advice = f"{quoted(name)} is ignored outside any table. Put it under [{table}]."
            yield Misplaced(advice, table == "scheduler")


def _misspelt(name: str, table: Mapping[str, Any]) -> Iterator[Misplaced]:
    for meant in difflib.get_close_matches(name.lower(), Tables.model_fields, n=1, cutoff=0.75):
        ours = Tables.model_fields[meant].default
        if isinstance(ours, BaseModel) and table and table.keys() <= type(ours).model_fields.keys():
            yield Misplaced(f"unknown table [{name}]. Did you mean [{meant}]?", True)
        elif meant == "channels" and any("://" in str(url) for url in table.values()):
            yield Misplaced(f"the table [{name}] is ignored. Did you mean [channels]?", False)
