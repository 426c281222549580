"""An index of the tasks whose prompt has commands, so that the list of tasks need not read every prompt."""

import sqlalchemy as sa
from alembic import op

revision = "0035"
down_revision = "0034"


def upgrade() -> None:
    where = sa.text("replace(prompt, '$ ', '') <> prompt")
    op.create_index(
        "tasks_with_commands", "scheduled_tasks", ["seq"], sqlite_where=where, postgresql_where=where
    )
