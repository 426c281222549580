"""Spend is ranked by adding up the daily totals, which needs no index of its own."""

from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    # A backup has no indexes.
    op.drop_index("days_ranked", "days", if_exists=True)
