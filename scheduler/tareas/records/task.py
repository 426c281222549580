from datetime import datetime
from typing import Literal

from pydantic import Field

from tareas.records.base import Record
from tareas.task.chains import AfterOn
from tareas.task.definition import Definition

TaskStatus = Literal["active", "paused"]
Source = Literal["config", "person", "agent"]
# What a list can be narrowed to. "attention" is any trouble.
TaskState = Literal["attention", "failing", "blocked", "overdue", "paused"]
TroubleKind = Literal[
    "unreadable",
    "blocked",
    "failing",
    "paused_by_failures",
    "overdue",
    "out_of_budget",
    "no_worker",
    "orphaned",
    "needs_sync",
    "refused",
    "restored",
]


class Trouble(Record):
    kind: TroubleKind
    reason: str

    @property
    def label(self) -> str:
        return self.kind.replace("_", " ")


class Follower(Record):
    id: str
    name: str
    after_on: AfterOn


class Note(Record):
    text: str | None
    webhook_text: str | None = Field(description="What runs with a webhook's text keep in its place.")


class Task(Definition):
    id: str
    timezone: str
    cron: str | None
    status: TaskStatus | Literal["removed"]
    source: Source
    owner: str | None
    created_at: datetime
    next_run_at: datetime | None
    last_run_at: datetime | None
    last_success_at: datetime | None
    failures: int = Field(description="Failed runs since the last success.")
    blocked: bool = Field(description="A run of this task waits for approval.")
    ended: bool = Field(False, description="Its calendar leaves it no slot. An edit can extend it.")
    removed_at: datetime | None = Field(None, description="Only in the list of removed tasks.")
    after_id: str | None = Field(None, description="The task that `after` names, whatever it is called.")
    followers: tuple[Follower, ...] = Field((), description="The tasks that run after it.")
    troubles: tuple[Trouble, ...] = Field((), description="Why it needs attention, if it does.")
