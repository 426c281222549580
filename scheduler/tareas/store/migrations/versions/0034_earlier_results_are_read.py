"""Results from before Tareas kept what was read count as read, by everyone."""

from alembic import op

revision = "0034"
down_revision = "0033"


def upgrade() -> None:
    op.execute(
        "INSERT INTO readers (name, read_until) SELECT '', finished_at FROM runs "
        "WHERE finished_at IS NOT NULL ORDER BY finished_at DESC LIMIT 1"
    )
