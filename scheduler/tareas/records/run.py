from datetime import datetime
from typing import Literal

from pydantic import Field

from tareas.records.base import Dollars, Record

RunStatus = Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled", "skipped"]

Cause = Literal["schedule", "manual", "message", "retry", "webhook", "after", "trial"]

UNFINISHED: tuple[RunStatus, ...] = ("queued", "running", "waiting")


class File(Record):
    name: str
    size: int


class Run(Record):
    id: str
    task_id: str
    task_name: str
    status: RunStatus
    reason: str | None
    output: str | None
    due_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    manual: bool
    late: bool
    quiet: bool = Field(description="It succeeded with nothing to report.")
    tokens: int
    cost: Dollars | None = Field(description="US dollars; null when a model's price is unknown.")
    reply_to: str | None = Field(None, description="The run whose conversation this one continues.")
    message: str | None = Field(None, description="What a person wrote to start it.")
    sender: str | None = Field(None, description="Who wrote that.")
    cause: Cause = Field("schedule", description="What started it. `manual` is true for all but `schedule`.")
    started_by: str | None = Field(
        None, description="The person, agent, webhook or earlier task behind that."
    )
    cause_run_id: str | None = Field(None, description="The run that it follows or repeats.")
    event: str | None = Field(None, description="What a webhook's sender called its delivery.")
    has_input: bool = False
    lost_trust: bool = Field(False, description="Its task was trusted, but what started it was not.")
    from_webhook: bool = Field(False, description="It was given text from a webhook without `trust_input`.")
    files: list[File] = Field([], description="What it has attached.")

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def trial(self) -> bool:
        return self.cause == "trial"
