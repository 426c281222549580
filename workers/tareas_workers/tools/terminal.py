"""`terminal`: runs a shell command."""

from dataclasses import replace

from tareas.records import Step
from tareas.text import clip
from tareas_workers.effects.gate import Proposal
from tareas_workers.runs import caps
from tareas_workers.tools.built_in import BadCallError, BuiltIn, Use, schema

READ_ONLY = """\
The task has a read-only grant: a command that nothing else allows runs at once, however it is written, in a
sandbox with no network and no secrets. It can write only /tmp, which lasts for this run and which only such
commands see. For one that needs more, call terminal with outside_sandbox true, which waits for a person."""
RAN_READ_ONLY = "It ran read-only. If it needs more, send it with outside_sandbox true, which asks a person."
_ARGUMENTS = {
    "command": {"type": "string", "description": "The whole command line, for bash."},
    "reason": {"type": "string", "description": "Why it is needed, for the person who approves it."},
    "timeout_secs": {"type": "number", "description": "Stop it after so many seconds, if it might hang."},
}
_OUTSIDE_SANDBOX = {"type": "boolean", "description": "It cannot work read-only, so ask a person."}


def _propose(use: Use) -> Proposal:
    command, reason = use.arguments.get("command"), use.arguments.get("reason")
    if not isinstance(command, str) or not command.strip():
        raise BadCallError("command must be the text of a shell command.")
    use.number("timeout_secs")
    needs_more = use.switch("outside_sandbox")
    reason = clip(str(reason), 2000) if reason else None
    return use.commands.proposal(use.place, "command", command, reason, needs_more=needs_more)


def _run(use: Use) -> Step:
    limits = [use.number("timeout_secs"), caps.seconds_for_a_command(use.attempt)]
    timeout_secs = min(filter(None, limits), default=None)
    return use.commands.run_for_agent(_propose(use), use.later, timeout_secs)


TERMINAL = BuiltIn(
    "terminal",
    "Run a shell command, to read files or to do anything else, and get its exit status and output.",
    schema(["command"], **_ARGUMENTS),
    _run,
    acts=True,
    propose=_propose,
)
TERMINAL_UNDER_GRANT = replace(
    TERMINAL, parameters=schema(["command"], **_ARGUMENTS, outside_sandbox=_OUTSIDE_SANDBOX)
)
