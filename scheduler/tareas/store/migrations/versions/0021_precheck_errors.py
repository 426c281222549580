"""The journal says whether a precheck showed an error, so that any worker can tell a skip from a crash."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.add_column("steps", sa.Column("error", sa.Text()))
