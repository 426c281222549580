"""Requests, grants, and what would become of a command."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from tareas.records.base import Record
from tareas.records.step import Permit

# These are an agent's requests about a task, and belong to no run.
FOR_DEFINITION: tuple[str, ...] = ("trust", "rules")
PAST_PAUSE: tuple[str, ...] = ("resume", "run")
GrantKind = Literal["command", "tool", "rule", "host", "read_only", "request"]
ApprovalStatus = Literal["pending", "approved", "denied", "expired", "cancelled"]


class Approval(Record):
    id: str
    kind: str = Field(
        description="command, tool, edit, request, question, changes, trust, rules, resume or run."
    )
    status: ApprovalStatus
    task_id: str
    task_name: str
    run_id: str | None
    step: int | None
    position: int | None
    command: str = Field(
        description="The command, the tool call, the question, the changed files, or the whole definition."
    )
    reason: str | None = Field(description="Why the agent says it needs this.")
    workdir: str | None
    created_at: datetime
    expires_at: datetime
    decided_at: datetime | None
    decided_by: str | None
    denial: str | None = Field(description="The reason that came with a denial.")
    why: str | None = Field(None, description="What made it ask, on a task with trust or rules.")
    origin: str | None = Field(None, description="Notes its run's input, kept output or lost trust.")
    once_only: bool = Field(False, description="No grant can allow it, as when `always_ask` names it.")
    outside_sandbox: bool = Field(False, description="It would leave the task's sandbox.")
    host: str | None = Field(None, description="For `fetch`, the host that `always` would grant.")
    last_command: str | None = Field(None, description="The run's last command before this one.")
    last_exit_code: int | None = None
    last_output: str | None = Field(None, description="The end of what that command printed.")
    suggested_rules: tuple[str, ...] = ()
    past_requests: int = Field(0, description="How many earlier requests the suggestion was tried on.")
    past_covered: int = Field(0, description="How many of those it would have covered.")
    always: bool = Field(False, description="It was approved with a grant for its text or host.")
    granted_rules: tuple[str, ...] = ()
    rest_of_run: bool = Field(False, description="It was approved with the rest of its run.")
    read_only_paths: tuple[str, ...] = Field(
        (), description="What the read-only grant would let commands see. Empty if that is not offered."
    )
    read_only: bool = Field(False, description="It was approved with that grant, and so runs read-only.")
    variables: tuple[str, ...] = Field((), description="The task's variables that it gets, as NAME=value.")
    choices: tuple[str, ...] = Field((), description="The answers that a question offers.")
    answer: str | None = Field(None, description="A question that has one counts as approved.")
    digest: str | None = Field(None, description="If it shows a diff, the hash of that exact change.")
    agent_words: str | None = Field(None, description="What the agent wrote just before this call.")
    before_edit: bool = Field(False, description="Its run uses the task as it was before an edit.")
    denied_until: datetime | None = Field(None, description="Until then, the same is denied without asking.")
    why_withdrawn: str | None = Field(None, description="Set where its run's state does not show the cause.")


class Grant(Record):
    id: str
    task_id: str
    task_name: str
    kind: GrantKind
    command: str = Field(description="The exact text, the rule, the host, or the readable paths, one a line.")
    uses: int
    created_at: datetime
    created_by: str
    expires_at: datetime | None


Where = Literal["no_sandbox", "sandbox", "view", "read_only", "outside_sandbox", "nowhere"]


class Verdict(Record):
    """What would become of a command in a task's next run."""

    asks: bool
    where: Where = Field(description="`view` is the sandbox with `writes`. `nowhere`: it would be refused.")
    why: str
    permit: Permit | None
    rules: tuple[str, ...]
    outside_sandbox: bool
    read_only: bool
    suggested_rules: tuple[str, ...]
