"""An entry of a run's journal."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from tareas.records.base import Dollars, Record

StepKind = Literal["reply", "command", "tool", "edit", "note", "precheck", "verify", "question"]
StepStatus = Literal["started", "done", "denied", "refused", "timeout", "interrupted"]
Permit = Literal["trust", "approval", "grant", "config", "rule", "rest_of_run"]


class SecretRequest(Record):
    """A request that used a secret, or that was kept from a secret's host."""

    method: str
    url: str
    secrets: tuple[str, ...] = ()
    status: int | None = Field(None, description="The answer's HTTP status, if one came.")
    refusal: str | None = Field(None, description="Why it was not sent.")
    count: int = Field(1, description="How often the step made it.")


class Step(Record):
    """One entry of a run's journal: a model reply (position 0), or something that it asked for."""

    number: int
    position: int
    kind: StepKind
    status: StepStatus
    text: str
    reason: str | None
    output: str | None
    exit_code: int | None
    permit: Permit | None
    started_at: datetime
    finished_at: datetime | None
    model: str | None = Field(None, description="The model that gave a reply.")
    tokens: int | None = Field(None, description="Input and output tokens of a reply.")
    cost: Dollars | None = Field(None, description="US dollars for a reply; null when the price is unknown.")
    left_running: bool | None = Field(
        None, description="Whether a command exited with processes in the background, which were then ended."
    )
    rules: tuple[str, ...] = Field((), description="The rules, or the entry of `hosts`, that allowed it.")
    outside_sandbox: bool = Field(False, description="A person let it leave the task's sandbox.")
    read_only: bool = Field(False, description="It ran in the sandbox of the read-only grant.")
    hosts_reached: tuple[str, ...] = ()
    hosts_refused: tuple[str, ...] = ()
    secret_requests: tuple[SecretRequest, ...] = ()
    limit_passed: str | None = Field(None, description="The limit on memory or processes that ended it.")
    error: str | None = Field(None, description="A sign besides its exit status that a precheck failed.")
