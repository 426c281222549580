"""The delivery ids that webhooks have seen."""

from sqlalchemy import Column, Table

from tareas.store.schema.columns import Id, Instant
from tareas.store.schema.parts import index, metadata, required

webhook_receipts = Table(
    "webhook_receipts",
    metadata,
    Column("task_id", Id, primary_key=True),
    # A digest of the sender's id.
    Column("key", Id, primary_key=True),
    required("run_id", Id),
    required("created_at", Instant),
    index("webhook_receipts_created", "created_at"),
)
