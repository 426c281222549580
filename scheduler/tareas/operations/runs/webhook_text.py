"""What a webhook's text does to the trust of the runs that it reaches. Anyone may have written it."""

from tareas.operations.context import Context
from tareas.records.causes import how_to_keep_trust
from tareas.store.engine.database import Transaction
from tareas.store.runs import runs
from tareas.store.tasks import chains, tasks, webhooks
from tareas.store.tasks.tasks import StoredTask
from tareas.task.chains import path_from
from tareas.task.definition import Options
from tareas.task.engines import engine_of
from tareas.text import quoted, short


def keeps_trust(options: Options, default_model: str | None) -> bool:
    """Whether a run stays trusted although it is given a webhook's text.

    In a sandbox the text can steer only confined commands, and a script's commands are fixed.
    """
    return options.sandbox or not engine_of(options.model or default_model).has_agent


def stop_vouching(tx: Transaction, task_id: str) -> None:
    """Also for what was delivered meanwhile. A run under way asks from its next command."""
    webhooks.set_trust_input(tx, task_id, False)
    for run_id in webhooks.mark_deliveries(tx, task_id):
        run = runs.get(tx, run_id)
        # Any other run is judged when a worker claims it.
        if run and run.status == "running" and run.trusted and not keeps_trust(run.options, run.model):
            runs.describe(tx, run_id, trusted=False, lost_trust=True)


def has_reached_actor(ctx: Context, tx: Transaction) -> bool:
    run = runs.get(tx, ctx.actor.run_id) if ctx.actor.run_id else None
    return bool(run and run.from_webhook)


def source_for(tx: Transaction, task: StoredTask) -> StoredTask | None:
    """The nearest task with a webhook whose input is not trusted: this one, or one that it runs after."""
    for task_id in path_from(chains.links_above(tx, [task.id]), task.id):
        if (webhook := webhooks.of_task(tx, task_id)) and not webhook.trust_input:
            return tasks.get(tx, task_id)
    return None


def limit_on_trust(ctx: Context, tx: Transaction, task: StoredTask) -> str | None:
    """For a trusted task of which some runs will ask all the same."""
    if not task.trusted or keeps_trust(task.options, ctx.settings.agent.model):
        return None
    if (source := source_for(tx, task)) is None:
        return None
    return (
        f"A run with text from the webhook of {quoted(source.name)} is untrusted, though other runs "
        f"are trusted. {how_to_keep_trust(short(source.id))}"
    )
