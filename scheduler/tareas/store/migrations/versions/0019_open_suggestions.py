"""A request that still waits stops suggesting rules with a `*`, which are wider than its command."""

from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.execute(
        "UPDATE approvals SET suggested_rules = NULL WHERE status = 'pending' AND suggested_rules LIKE '%*%'"
    )
