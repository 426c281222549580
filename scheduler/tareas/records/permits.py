"""The words for permits and grants, which messages, commands and pages share."""

from tareas.records import Approval, Step
from tareas.text import counted, quoted

GRANTS = {"command": "may run", "tool": "may call", "rule": "may run what matches", "host": "may fetch from"}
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


def permit_of(step: Step) -> str:
    rules = f": {', '.join(map(quoted, step.rules))}" if step.rules else ""
    where = ", outside the sandbox" if step.outside_sandbox else ""
    return f"{_PERMITS[step.permit or 'approval']}{rules}{where}"


def remarks_on(step: Step) -> list[str]:
    """What became of a step, besides its status and output."""
    remarks = [
        step.left_running and "It left processes in the background, which were ended",
        step.limit_passed and f"It was ended, since it {step.limit_passed}",
        step.hosts_refused and f"Refused to reach {', '.join(step.hosts_refused)}",
    ]
    return [remark for remark in remarks if isinstance(remark, str) and remark]
