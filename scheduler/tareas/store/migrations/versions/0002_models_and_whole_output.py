"""Each step's model, spend and whole output, and each worker's default model."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("steps", sa.Column("model", sa.Text()))
    op.add_column("steps", sa.Column("tokens", sa.BigInteger()))
    op.add_column("steps", sa.Column("cost", sa.Float()))
    op.add_column("steps", sa.Column("whole_output", sa.Text()))
    op.add_column("steps", sa.Column("left_running", sa.Boolean()))
    op.add_column("processes", sa.Column("model", sa.Text()))
