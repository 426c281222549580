"""`tareas permits`: what would become of a command."""

from dataclasses import replace

from tareas.errors import InputError
from tareas.operations import tasks
from tareas.operations.approvals.permits import Action, Permits
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.operations.runs import webhook_text
from tareas.records import Verdict
from tareas.rules.suggestions import suggest
from tareas.store.schema.columns import UNSTORABLE
from tareas.task.option_list import PROMPT_LIMIT


def verdict(ctx: Context, reference: str, command: str) -> Verdict:
    """Runs nothing, and counts no use of a grant. Where a webhook reaches, it answers for such a run."""
    ctx.require(Permission.SEE_GRANTS)
    if not command.strip() or len(command) > PROMPT_LIMIT or UNSTORABLE.search(command):
        raise InputError(f"Expected the text of a command, of up to {PROMPT_LIMIT:,} characters.")
    with ctx.db.read() as tx:
        task = tasks.find(ctx, tx, reference)
        if lead := webhook_text.limit_on_trust(ctx, tx, task):
            task = replace(task, trusted=False)
        permits = Permits(tx, task)
        # Only a worker knows where the paths lead now.
        paths = tuple(path for text in permits.granted("read_only")[-1:] for path in text.split("\n"))
        ruling = permits.ruling_on(Action("command", command, read_only_paths=paths))
        open_to_rules = not (ruling.permit or ruling.once_only)
        suggested = suggest(command, permits.rules(), sandboxed=permits.sandboxed) if open_to_rules else []
        return Verdict(
            asks=ruling.permit is None,
            why=" ".join(filter(None, [ruling.why, lead]))
            or "The task is untrusted, and has no rule or grant for it.",
            permit=ruling.permit,
            rules=ruling.rules,
            outside_sandbox=ruling.outside_sandbox,
            read_only=ruling.read_only,
            suggested_rules=tuple(suggested),
        )
