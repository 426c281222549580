"""What the audit trail keeps of an edit, and what its maker is told."""

from collections.abc import Callable, Sequence

from tareas.operations.context import Context
from tareas.records import FieldChange
from tareas.service.known_secrets import mask_for, secrets_of_task
from tareas.store.engine.database import Transaction
from tareas.store.ledger import audit
from tareas.task.definition import FIELDS, Definition, Options
from tareas.text import counted
from tareas.text.secret_shapes import masked_by_shape


def record(
    ctx: Context, tx: Transaction, task_id: str, old: Definition, new: Definition, fields: Sequence[str]
) -> None:
    mask, before, after = masking(ctx, old, new), old.masked().written(), new.masked().written()

    def shown(values: dict[str, object], name: str) -> str | None:
        return mask(FIELDS[name].kind.text(values[name])) if name in values else None

    changes = tuple(FieldChange(field=f, old=shown(before, f), new=shown(after, f)) for f in fields)
    event = ctx.event(tx, "edited", task_id, new.name, ", ".join(fields))
    audit.add_edit(tx, event.model_copy(update={"changes": changes}), fields)


def masking(ctx: Context, *versions: Options) -> Callable[[str], str]:
    """For text that people write. A key that they take out again must not live on in the audit trail."""
    mask = mask_for(ctx.settings).plus(secret for each in versions for secret in secrets_of_task(each))
    return lambda text: masked_by_shape(mask(text))


def grants_ended(count: int) -> str:
    return f"The change ended {counted(count, 'grant')} of this task, so its runs will ask again."
