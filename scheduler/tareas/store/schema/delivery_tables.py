"""Messages to channels, and who listens to the two-way ones."""

from sqlalchemy import (
    Boolean,
    Column,
    Integer,
    Table,
    Text,
)

from tareas.store.schema.columns import Id, Instant, Prose, Serial, Texts
from tareas.store.schema.parts import index, metadata, required, sparse

deliveries = Table(
    "deliveries",
    metadata,
    Column("seq", Serial, primary_key=True),
    required("id", Id),
    required("channel", Text),
    required("status", Text),
    Column("run_id", Id),
    # A request is not sent once it has been decided.
    Column("approval_id", Id),
    required("attempts", Integer, "0"),
    required("created_at", Instant),
    # Null once sent or given up. During an attempt it is the attempt's lease.
    Column("not_before", Instant),
    Column("sent_at", Instant),
    Column("error", Prose),
    required("level", Text),
    Column("path", Text),
    required("title", Prose),
    required("body", Prose),
    # The body ends in a run's output, which starts at this character and is shown in this format.
    Column("output_at", Integer),
    Column("output_format", Text),
    # JSON: which parts and files have reached which recipients.
    Column("progress", Text),
    # Set for an alert, which may go in a summary. Alerts that differ only in ids and amounts share a key.
    Column("news", Prose),
    Column("cause", Prose),
    Column("cause_key", Id),
    # When it last counted against its channel's few alerts a minute.
    Column("counted_at", Instant),
    Column("summary_id", Id),
    # Set for a summary while alerts can still join it.
    Column("due_by", Instant),
    # Set for a row that only records where an earlier part of that delivery went.
    Column("part_of", Id),
    # The rest are for two-way channels. `address` is where to send it, and the next three where it went.
    Column("address", Text),
    Column("chat", Text),
    Column("message_id", Text),
    Column("thread", Text),
    # Signs its buttons.
    Column("secret", Text),
    # A digest of what the message shows, to tell whether it needs an edit.
    Column("shown", Text),
    # Its task's id, or "installation". Messages about one thing keep their order. Null for a summary.
    Column("about", Id),
    # Its channel works but keeps rejecting it, so later messages do not wait for it.
    required("stuck", Boolean, "false"),
    index("deliveries_unsent", "about", "channel", "seq", where="status = 'pending'"),
    sparse("deliveries_thread", "thread", "chat"),
    sparse("deliveries_of_approval", "approval_id"),
    index("deliveries_counted", "channel", "counted_at", where="counted_at IS NOT NULL"),
    sparse("deliveries_of_cause", "cause_key", "channel", "counted_at"),
    sparse("deliveries_of_summary", "summary_id", "cause_key"),
    index("deliveries_open_summary", "channel", where="due_by IS NOT NULL"),
    index("deliveries_id", "id", unique=True),
    index("deliveries_created", "created_at"),
    sparse("deliveries_due", "not_before"),
    sparse("deliveries_of_run", "run_id"),
)


listeners = Table(
    "listeners",
    metadata,
    # A digest of what it receives from, such as a bot's token.
    Column("receiver", Id, primary_key=True),
    required("channels", Texts),
    required("holder", Id),
    required("lease_until", Instant),
    required("connected", Boolean, "false"),
    Column("error", Prose),
    Column("cursor", Text),
)
