"""What a webhook's text does to the trust of the runs that it reaches. Anyone may have written it."""

from tareas.operations.context import Context
from tareas.store.engine.database import Transaction
from tareas.store.runs import runs
from tareas.store.tasks import chains, tasks, webhooks
from tareas.store.tasks.tasks import StoredTask
from tareas.task.chains import path_from
from tareas.task.definition import Options
from tareas.task.fields import SCRIPT_MODEL


def keeps_trust(options: Options, default_model: str | None) -> bool:
    """In the sandbox the text can steer only confined commands, and in a script it steers none."""
    return options.sandbox or (options.model or default_model) == SCRIPT_MODEL


def has_reached_actor(ctx: Context, tx: Transaction) -> bool:
    run = runs.get(tx, ctx.actor.run_id) if ctx.actor.run_id else None
    return bool(run and run.from_webhook)


def source_for(tx: Transaction, task: StoredTask) -> StoredTask | None:
    """The nearest task in its chain, itself included, whose webhook has a sender that nobody vouches for."""
    for task_id in path_from(chains.links_above(tx, [task.id]), task.id):
        if (webhook := webhooks.of_task(tx, task_id)) and not webhook.trust_input:
            return tasks.get(tx, task_id)
    return None
