"""The config file's tables for outside agents."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from tareas.config.acp_profiles import PROFILES
from tareas.task import fields
from tareas.text import quoted


def _own_folder(value: str) -> str:
    if Path(os.path.expanduser("~")).resolve().is_relative_to(os.path.realpath(os.path.expanduser(value))):  # noqa: PTH111
        raise ValueError("the agent can read and change all of it, so choose a folder of its own.")
    return value


class AcpTable(BaseModel):
    """As it is written. `outside_agents.find` fills in the rest."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    command: fields.Text | None = None
    args: tuple[str, ...] | None = None
    env: dict[fields.Variable, str] = Field({}, repr=False)
    model: fields.Text | None = None
    hosts: fields.Hosts | None = None
    home: Annotated[fields.Folder, AfterValidator(_own_folder)] | None = None


def _with_commands(tables: dict[str, AcpTable]) -> dict[str, AcpTable]:
    if name := next((n for n, table in tables.items() if not table.command and n not in PROFILES), None):
        raise ValueError(f"{quoted(name)} needs a command. Only {', '.join(PROFILES)} are known by name.")
    return tables


AcpTables = Annotated[dict[fields.Label, AcpTable], AfterValidator(_with_commands)]
