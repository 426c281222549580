"""`tareas permits`: what would become of a command."""

from tareas.errors import InputError
from tareas.operations import tasks as task_operations
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.operations.permits import Deed, Permits
from tareas.records import Verdict
from tareas.rules.suggestions import suggest
from tareas.store.columns import UNSTORABLE
from tareas.task.definition import PROMPT_LIMIT


def verdict(ctx: Context, reference: str, command: str) -> Verdict:
    """Runs nothing, and counts no use of a grant."""
    ctx.require(Permission.SEE_GRANTS)
    if not command.strip() or len(command) > PROMPT_LIMIT or UNSTORABLE.search(command):
        raise InputError(f"Expected the text of a command, of up to {PROMPT_LIMIT:,} characters.")
    with ctx.db.read() as tx:
        permits = Permits(tx, task_operations.find(ctx, tx, reference))
        ruling = permits.ruling_on(Deed("command", command))
        open_to_rules = not (ruling.permit or ruling.once_only)
        return Verdict(
            asks=ruling.permit is None,
            why=ruling.why or "The task is untrusted, and has no rule or grant for it.",
            permit=ruling.permit,
            rules=ruling.rules,
            outside_sandbox=ruling.outside_sandbox,
            suggested_rules=tuple(suggest(command, permits.rules())) if open_to_rules else (),
        )
