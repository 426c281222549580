"""The note that a task's agent keeps from run to run, as people read and change it."""

import hashlib

from tareas.errors import ConflictError, InputError
from tareas.operations.context import Context
from tareas.operations.definitions import edits
from tareas.operations.notices.alert_policy import MEMORY_LIMIT, NOTE_EDITED
from tareas.operations.permissions import Permission
from tareas.operations.tasks import finding
from tareas.records import FieldChange, Note
from tareas.store.ledger import audit
from tareas.store.schema.columns import UNSTORABLE
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask


def get(ctx: Context, reference: str) -> Note:
    ctx.require(Permission.SEE_ALL_RESULTS)
    with ctx.db.read() as tx:
        return _note_of(finding.find(ctx, tx, reference))


def replace(ctx: Context, reference: str, text: str, *, seen: str | None = None) -> Note:
    """For every later run, a webhook's too. An empty text removes it.

    `seen` is the fingerprint of the note that the person was shown.
    """
    ctx.require(Permission.EDIT_NOTE)
    text = text.replace("\r\n", "\n").strip()
    if len(text) > MEMORY_LIMIT:
        raise InputError(f"The note has {len(text):,} characters; the limit is {MEMORY_LIMIT:,}.")
    if UNSTORABLE.search(text):
        raise InputError("The note holds a NUL character or bytes that are not text.")
    with ctx.db.write() as tx:
        task = finding.lock(ctx, tx, reference)
        mask = edits.masking(ctx, task.options)
        old, new = _note_of(task), Note(text=mask(text) or None, webhook_text=None)
        if new == old:
            return new
        if seen not in (None, fingerprint(old)):
            raise ConflictError("The note changed while you were editing it. Read it, and save again.")
        tasks.change(tx, task.id, note=new.text, webhook_note=None)
        values = (("note", old.text, new.text), ("webhook_note", old.webhook_text, None))
        changes = tuple(FieldChange(field=name, old=a and mask(a), new=b) for name, a, b in values if a != b)
        event = ctx.event(tx, NOTE_EDITED, task.id, task.name, None)
        audit.add(tx, [event.model_copy(update={"changes": changes})])
        return new


def fingerprint(note: Note) -> str:
    return hashlib.sha256(note.model_dump_json().encode()).hexdigest()[:16]


def _note_of(task: StoredTask) -> Note:
    return Note(text=task.note or None, webhook_text=task.webhook_note or None)
