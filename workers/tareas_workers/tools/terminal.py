"""`terminal`: runs a shell command."""

from tareas.records import Step
from tareas.text import clip
from tareas_workers.effects.gate import Proposal
from tareas_workers.runs import caps
from tareas_workers.tools.built_in import BadCallError, BuiltIn, Use, schema


def _propose(use: Use) -> Proposal:
    command, reason = use.arguments.get("command"), use.arguments.get("reason")
    if not isinstance(command, str) or not command.strip():
        raise BadCallError("command must be the text of a shell command.")
    use.number("timeout_secs")
    return use.commands.proposal(use.place, "command", command, clip(str(reason), 2000) if reason else None)


def _run(use: Use) -> Step:
    limits = [use.number("timeout_secs"), caps.seconds_for_a_command(use.attempt)]
    timeout_secs = min(filter(None, limits), default=None)
    return use.commands.run_for_agent(_propose(use), use.later, timeout_secs)


TERMINAL = BuiltIn(
    "terminal",
    "Run a shell command, to read files or to do anything else, and get its exit status and output.",
    schema(
        ["command"],
        command={"type": "string", "description": "The whole command line, for bash."},
        reason={"type": "string", "description": "Why it is needed, for the person who approves it."},
        timeout_secs={"type": "number", "description": "Stop it after so many seconds, if it might hang."},
    ),
    _run,
    acts=True,
    propose=_propose,
)
