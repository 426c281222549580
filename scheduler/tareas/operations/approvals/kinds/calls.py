"""A run's commands, tool calls and fetches: the requests that a grant can cover."""

from tareas.operations.approvals.kinds.kind import APPROVE, DENY, DENY_FOR, DENY_WITH_REASON, Choice, Kind
from tareas.records import Approval
from tareas.records.permits import read_only_terms
from tareas.text import quoted, visible

READ_ONLY = Choice("read_only", "o", "read-only", "Read-only")


class ToolCall(Kind, name="tool"):
    """With a `host`, it is a fetch."""

    asks, heading, label = "wants to call", "asks to call a tool", "Tool"
    expects_reason = True

    def __init__(self, approval: Approval) -> None:
        super().__init__(approval)
        host = approval.host
        self.grant = ("host", host) if host else ("tool", approval.command)
        self.always_may = f"fetch from {host}" if host else "repeat exactly this"
        self.always_grants = f"fetching from {host}" if host else "exactly this text"

    def choices(self) -> list[Choice]:
        words = f"always {visible(self.always_may)}" if self.approval.host else "always"
        grants = [] if self.approval.once_only else [Choice("always", "a", words, "Always"), *self._wider()]
        return [APPROVE, *grants, Choice("rest_of_run", "w", "whole run"), DENY, DENY_WITH_REASON, DENY_FOR]

    def _wider(self) -> list[Choice]:
        return [READ_ONLY] if self.approval.read_only_paths else []

    def verdict(self, lasting: str | None = None) -> str:
        approval, task = self.approval, f'"{self.approval.task_name}"'
        term, effects = f"for {lasting}" if lasting else "until revoked", []
        if approval.always:
            may = self.always_may if approval.host else "repeat this"
            effects.append(f"{task} may {may} without asking, {term}.")
        if rules := ", ".join(map(quoted, approval.granted_rules)):
            effects.append(f"{task} may run what matches {rules} without asking, {term}.")
        if approval.read_only:
            effects.append(f"{term.capitalize()}, {task} may {read_only_terms(approval)}.")
        if approval.rest_of_run:
            still = "always_ask, outside_sandbox, other hosts and what requests leaves out"
            effects.append(f"This run of {task} asks again only for {still}.")
        return f"Approved. {' '.join(effects)}" if effects else super().verdict()


class Edit(ToolCall, name="edit"):
    """A person sees one diff, so no grant can cover the next."""

    asks, heading, label = "wants to edit", "asks to edit a file", "Edit"
    denied, undone = "Denied. {task} is told not to make this edit.", "Not made"
    expired = "Expired, and not made."
    shows_sandbox = True

    def __init__(self, approval: Approval) -> None:
        super().__init__(approval)
        self.grant, self.always_may, self.always_grants = None, "", ""

    def choices(self) -> list[Choice]:
        return [choice for choice in super().choices() if choice.name != "always"]


class HttpRequest(ToolCall, name="request"):
    """A fetch that writes, or that the task's `requests` do not allow."""

    asks, heading, label = "wants to send", "asks to send a request", "Request"
    denied, undone = "Denied. {task} is told not to send this.", "Not sent"
    expired = "Expired, and not sent."

    def __init__(self, approval: Approval) -> None:
        super().__init__(approval)
        self.grant = ("request", approval.command)
        self.always_grants = "exactly this request, with this body"


class Command(ToolCall, name="command"):
    asks, heading, label = "wants to run", "asks to run", "Command"
    shows_sandbox = True

    def __init__(self, approval: Approval) -> None:
        super().__init__(approval)
        self.grant = ("command", approval.command)
        if approval.outside_sandbox:
            self.asks = "wants to run OUTSIDE its sandbox"
            self.awaited_before_text = "approval to leave the sandbox"
        if approval.digest:
            self.follows_the_work = True
            self.asks = (
                "wants to push, from OUTSIDE its sandbox" if approval.outside_sandbox else "wants to push"
            )
            self.heading, self.approved = "asks to push", "Approved. {task} pushes exactly these commits."

    def _wider(self) -> list[Choice]:
        suggested = "\n".join(self.approval.suggested_rules)
        edit = Choice("rules", "e", "edit rules", text=suggested, prompt="Rule")
        rules = [Choice("rules", "u", "use the rules", text=suggested), edit] if suggested else [edit]
        return [*super()._wider(), *rules]
