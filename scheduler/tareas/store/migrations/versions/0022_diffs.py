"""What runs have changed, and the hash of the change that a request shows."""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"

ID = sa.String().with_variant(sa.String(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "run_diffs",
        sa.Column("seq", SERIAL, primary_key=True),
        sa.Column("run_id", ID, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
    op.create_index("run_diffs_of_run", "run_diffs", ["run_id", "digest"], unique=True)
    op.add_column("approvals", sa.Column("digest", sa.Text()))
