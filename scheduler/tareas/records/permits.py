"""The words for permits and grants, which messages, commands and pages share."""

from tareas.records import Approval, SecretRequest, Step
from tareas.text import counted, quoted, visible

GRANTS = {
    "command": "may run",
    "tool": "may call",
    "rule": "may run what matches",
    "host": "may fetch from",
    "read_only": "may run any command read-only, seeing the system's programs and",
    "request": "may send",
}
BEFORE_EDIT = "The task has been edited, and this run still follows the old version."
_PERMITS = {
    "trust": "trusted task",
    "approval": "approved",
    "grant": "allowed by a grant",
    "config": "allowed by the config file",
    "rule": "allowed by the task",
    "rest_of_run": "approved with the rest of the run",
}


def how_it_ended(approval: Approval) -> str:
    """Of the command before it."""
    code = approval.last_exit_code
    return "did not run to its end" if code is None else f"exited with status {code}"


def coverage(approval: Approval) -> str:
    if not approval.past_requests:
        return "The task has no earlier requests to try it on."
    tried = counted(approval.past_requests, "earlier request")
    return f"It would have covered {approval.past_covered} of {tried}."


def read_only_terms(approval: Approval) -> str:
    """What the read-only grant allows, to follow "may"."""
    paths = ", ".join(f'"{visible(path)}"' for path in approval.read_only_paths)
    return (
        "run any command without asking, in a sandbox that has no network and keeps nothing. "
        f"It sees the system's programs and all of {paths}"
    )


def read_only_offer(approval: Approval, answer: str = "Read-only") -> str:
    return f"With {answer}, this task may {read_only_terms(approval)}. This command runs there too."


def permit_of(step: Step) -> str:
    rules = f": {', '.join(map(quoted, step.rules))}" if step.rules else ""
    where = ", outside the sandbox" if step.outside_sandbox else ", read-only" if step.read_only else ""
    return f"{_PERMITS[step.permit or 'approval']}{rules}{where}"


def request_line(request: SecretRequest) -> str:
    times = f", {request.count:,} times" if request.count > 1 else ""
    if request.refusal:
        return f"Refused {request.method} {request.url}{times}. {request.refusal}"
    answer = f"answered {request.status}" if request.status else "no answer seen"
    return f"{request.method} {request.url} with {', '.join(request.secrets)}{times}: {answer}"


def remarks_on(step: Step) -> list[str]:
    """What became of a step, besides its status and output."""
    remarks = [
        step.left_running and "It left processes in the background, which were ended",
        step.limit_passed and f"It was ended, since it {step.limit_passed}",
        step.hosts_refused and f"Refused to reach {', '.join(step.hosts_refused)}",
        *(request_line(request).removesuffix(".") for request in step.secret_requests if request.refusal),
    ]
    return [remark for remark in remarks if isinstance(remark, str) and remark]
