"""People, their sessions, and what they have read."""

from sqlalchemy import (
    Column,
    Table,
    Text,
)

from tareas.store.schema.columns import Id, Instant, Prose
from tareas.store.schema.parts import index, metadata, required

people = Table(
    "people",
    metadata,
    Column("id", Id, primary_key=True),
    required("name", Prose),
    required("role", Text),
    required("token_hash", Id),
    # Their own ids in those services.
    Column("telegram", Text),
    Column("slack", Text),
    required("created_at", Instant),
    *(index(f"people_{name}", name, unique=True) for name in ("name", "token_hash", "telegram", "slack")),
)


sessions = Table(
    "sessions",
    metadata,
    Column("hash", Id, primary_key=True),
    # Of the token that logged in. The session ends when that token does.
    required("token_hash", Id),
    required("expires_at", Instant),
)

read_marks = Table(
    "read_marks",
    metadata,
    Column("run_id", Id, primary_key=True),
    Column("reader", Prose, primary_key=True),
)

# Whoever has marked all results as read, up to a time.
readers = Table(
    "readers",
    metadata,
    Column("name", Prose, primary_key=True),
    required("read_until", Instant),
)

# The tokens that people have given Tareas for MCP servers. No backup holds them.
server_logins = Table(
    "server_logins",
    metadata,
    Column("key", Id, primary_key=True),
    required("server", Text),
    required("value", Text),
    Column("expires_at", Instant),
)
