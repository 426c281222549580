"""What Tareas returns. The fields of these objects are also its JSON."""

from datetime import datetime
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

from tareas.task.definition import Definition

TaskStatus = Literal["active", "paused"]
Source = Literal["config", "person", "agent"]
RunStatus = Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled", "skipped"]
ApprovalKind = Literal["command", "tool", "trust", "rules", "question"]
# No grant is of the kind "trust", but the released type allows it.
GrantKind = Literal["command", "tool", "trust", "rule", "host"]
ApprovalStatus = Literal["pending", "approved", "denied", "expired", "cancelled"]
StepKind = Literal["reply", "command", "tool", "note", "precheck", "verify", "question"]
StepStatus = Literal["started", "done", "denied", "refused", "timeout", "interrupted"]
Permit = Literal["trust", "approval", "grant", "config", "rule", "rest_of_run"]
PersonRole = Literal["viewer", "approver", "admin"]
Level = Literal["info", "success", "warning", "failure"]
# Sums of floats gather noise in their last digits.
Dollars = Annotated[float, PlainSerializer(lambda cost: round(cost, 9), return_type=float)]

UNFINISHED: tuple[RunStatus, ...] = ("queued", "running", "waiting")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Task(Definition):
    id: str
    timezone: str
    cron: str | None
    status: TaskStatus
    source: Source
    owner: str | None
    created_at: datetime
    next_run_at: datetime | None
    last_run_at: datetime | None
    last_success_at: datetime | None
    failures: int = Field(description="Failed runs since the last success.")
    blocked: bool = Field(description="A run of this task waits for approval.")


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

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED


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
    hosts_reached: tuple[str, ...] = ()
    hosts_refused: tuple[str, ...] = ()
    limit_passed: str | None = Field(None, description="The limit on memory or processes that ended it.")


class Approval(Record):
    id: str
    kind: ApprovalKind
    status: ApprovalStatus
    task_id: str
    task_name: str
    run_id: str | None
    step: int | None
    position: int | None
    command: str = Field(
        description="The command, the tool call, the question, or the whole definition to be allowed."
    )
    reason: str | None = Field(description="Why the agent says it needs this.")
    workdir: str | None
    created_at: datetime
    expires_at: datetime
    decided_at: datetime | None
    decided_by: str | None
    denial: str | None = Field(description="The reason that came with a denial.")
    why: str | None = Field(None, description="What made it ask, on a task with trust or rules.")
    once_only: bool = Field(False, description="`always_ask` or `outside_sandbox` names it, so no grant can.")
    outside_sandbox: bool = Field(False, description="It would leave the task's sandbox.")
    host: str | None = Field(None, description="For `fetch`, the host that `always` would grant.")
    last_command: str | None = Field(None, description="The run's last command before this one.")
    last_exit_code: int | None = None
    last_output: str | None = Field(None, description="The end of what that command printed.")
    suggested_rules: tuple[str, ...] = ()
    past_requests: int = Field(0, description="How many earlier requests the suggestion was tried on.")
    past_covered: int = Field(0, description="How many of those it would have covered.")
    granted_rules: tuple[str, ...] = ()
    rest_of_run: bool = Field(False, description="It was approved with the rest of its run.")
    choices: tuple[str, ...] = Field((), description="The answers that a question offers.")
    answer: str | None = Field(None, description="A question that has one counts as approved.")


class Grant(Record):
    id: str
    task_id: str
    task_name: str
    kind: GrantKind
    command: str = Field(description="The exact text, the rule or the host.")
    uses: int
    created_at: datetime
    created_by: str
    expires_at: datetime | None


class Delivery(Record):
    id: str
    channel: str
    title: str
    status: Literal["pending", "sent", "failed", "dropped"]
    attempts: int
    error: str | None
    created_at: datetime
    sent_at: datetime | None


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


class Transcript(Run):
    prompt: str
    model: str | None
    worker: str | None
    steps: list[Step]
    approvals: list[Approval]
    deliveries: list[Delivery]
    hosts_reached: list[str]
    hosts_refused: list[str]


class Verdict(Record):
    """What would become of a command in a task's next run."""

    asks: bool
    why: str
    permit: Permit | None
    rules: tuple[str, ...]
    outside_sandbox: bool
    suggested_rules: tuple[str, ...]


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


Item = TypeVar("Item")


class Page(Record, Generic[Item]):
    items: list[Item]
    next_cursor: str | None
