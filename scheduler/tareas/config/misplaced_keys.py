"""What looks like ours but is ignored where it stands. It could be another program's, so it is no fault."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any

from tareas.config.settings import AgentTable, Tables, WorkerTable
from tareas.text import quoted

_TABLE_OF = dict.fromkeys(AgentTable.model_fields, "agent") | dict.fromkeys(
    WorkerTable.model_fields, "worker"
)


def strays(document: Mapping[str, Any]) -> Iterator[str]:
    for name, value in document.items():
        if name in Tables.model_fields:
            continue
        if not isinstance(value, dict | list) and name in _TABLE_OF:
            yield f"{quoted(name)} is ignored outside any table. Put it under [{_TABLE_OF[name]}]."
        elif _holds_urls(value) and difflib.get_close_matches(name.lower(), ["channels"], cutoff=0.75):
            yield f"the table [{name}] is ignored. Did you mean [channels]?"


def _holds_urls(table: object) -> bool:
    return isinstance(table, dict) and any(isinstance(url, str) and "://" in url for url in table.values())
