"""The words of results and their text index, what each person has read, and finding a run's replies."""

import sqlalchemy as sa
from alembic import op

from tareas.store.schema.columns import Id, Instant
from tareas.text.words import to_index

revision = "0032"
down_revision = "0031"

_ADD = "INSERT INTO run_words (rowid, words) SELECT new.seq, new.words WHERE new.words IS NOT NULL;"
_REMOVE = (
    "INSERT INTO run_words (run_words, rowid, words) SELECT 'delete', old.seq, old.words "
    "WHERE old.words IS NOT NULL;"
)
# Triggers keep the index right whatever writes the table: a worker, pruning or a restore.
_ON_SQLITE = (
    "CREATE VIRTUAL TABLE run_words USING fts5(words, content='', tokenize=ascii, detail=none, columnsize=0)",
    "INSERT INTO run_words (rowid, words) SELECT seq, words FROM runs WHERE words IS NOT NULL",
    f"CREATE TRIGGER run_words_added AFTER INSERT ON runs WHEN new.words IS NOT NULL BEGIN {_ADD} END",
    f"CREATE TRIGGER run_words_changed AFTER UPDATE OF words ON runs BEGIN {_REMOVE} {_ADD} END",
    f"CREATE TRIGGER run_words_removed AFTER DELETE ON runs WHEN old.words IS NOT NULL BEGIN {_REMOVE} END",
)
_ON_POSTGRES = (
    "CREATE INDEX run_words ON runs USING gin (array_to_tsvector(string_to_array(words, ' '))) "
    "WHERE words IS NOT NULL",
)


def upgrade() -> None:
    op.add_column("runs", sa.Column("words", sa.Text()))
    _fill_words(op.get_bind())
    for statement in _ON_SQLITE if op.get_bind().dialect.name == "sqlite" else _ON_POSTGRES:
        op.execute(statement)
    is_reply = sa.text("reply_to IS NOT NULL")
    op.create_index("runs_replies", "runs", ["reply_to"], sqlite_where=is_reply, postgresql_where=is_reply)
    op.create_table(
        "read_marks",
        sa.Column("run_id", Id, primary_key=True),
        sa.Column("reader", sa.Text(), primary_key=True),
    )
    op.create_table(
        "readers",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("read_until", Instant(), nullable=False),
    )


def _fill_words(connection: sa.Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL statement_timeout = 0")
    # The status is an expression, so that the rows are read by `seq` and not through an index of results.
    batch = sa.text(
        "SELECT seq, message, reason, output FROM runs WHERE seq > :after "
        "AND (status || '') IN ('succeeded', 'failed') AND NOT quiet ORDER BY seq LIMIT 200"
    )
    after = -1
    while rows := connection.execute(batch, {"after": after}).all():
        values = [{"seq": seq, "words": to_index(*texts)} for seq, *texts in rows]
        connection.execute(sa.text("UPDATE runs SET words = :words WHERE seq = :seq"), values)
        after = rows[-1].seq
