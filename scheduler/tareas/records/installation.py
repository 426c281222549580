"""The audit trail, daily totals and processes."""

from datetime import datetime

from pydantic import Field

from tareas.records.base import Dollars, Record


class FieldChange(Record):
    """What an edit did to one field, as text with secrets masked. Null is the default."""

    field: str
    old: str | None
    new: str | None


class Event(Record):
    """One line of the audit trail."""

    at: datetime
    action: str
    actor: str
    door: str
    task_id: str
    task_name: str
    run_id: str | None
    detail: str | None
    changes: tuple[FieldChange, ...] = ()


class Day(Record):
    """Outcomes and spend of one UTC day."""

    day: str
    succeeded: int
    failed: int
    cancelled: int
    skipped: int
    tokens: int
    cost: Dollars = Field(description="US dollars, for the calls whose price is known.")
    unpriced: int = Field(description="Model calls whose price is unknown.")


class Process(Record):
    name: str
    seen_at: datetime
    queues: list[str]
    config_path: str | None
    config_digest: str | None
    warning: str | None
    model: str | None = Field(None, description="A worker's model for tasks that name none.")
    host: str | None = Field(
        None, description="The id in a worker's home. Workers that share it share files."
    )
