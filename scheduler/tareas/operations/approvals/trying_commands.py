"""`tareas permits`: what would become of a command."""

from dataclasses import replace

from tareas.errors import InputError
from tareas.operations import tasks
from tareas.operations.approvals.permits import Action, Permits, Ruling
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.operations.runs import webhook_text
from tareas.records import Verdict
from tareas.records.approval import Where
from tareas.rules.pushes import lone_push, mentions_a_push
from tareas.rules.suggestions import suggest
from tareas.store.schema.columns import UNSTORABLE
from tareas.task.definition import Options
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
        open_to_rules = not (ruling.permit or ruling.once_only or ruling.refusal)
        suggested = suggest(command, permits.rules(), sandboxed=permits.sandboxed) if open_to_rules else []
        why = " ".join(filter(None, [ruling.refusal, ruling.why, lead]))
        why = why or "The task is untrusted, and has no rule or grant for it."
        return Verdict(
            asks=not (ruling.permit or ruling.refusal),
            where=_where(task.options, ruling),
            why=f"{why} {_on_pushing(task.options, ruling, command)}".rstrip(),
            permit=ruling.permit,
            rules=ruling.rules,
            outside_sandbox=ruling.outside_sandbox,
            read_only=ruling.read_only,
            suggested_rules=tuple(suggested),
        )


def _where(options: Options, ruling: Ruling) -> Where:
    if ruling.refusal:
        return "nowhere"
    if ruling.read_only:
        return "read_only"
    if not options.sandbox or ruling.outside_sandbox:
        return "outside_sandbox" if options.sandbox else "no_sandbox"
    return "sandbox" if options.writes == "direct" else "view"


def _on_pushing(options: Options, ruling: Ruling, command: str) -> str:
    if ruling.refusal or not mentions_a_push(command):
        return ""
    if options.sandbox and not ruling.outside_sandbox:
        return "A push leaves the sandbox only as a command of its own that outside_sandbox names."
    return "Its request would show the commits." if lone_push(command) and not ruling.permit else ""
