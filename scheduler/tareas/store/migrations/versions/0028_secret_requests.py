"""A step lists the requests that used a secret."""

import sqlalchemy as sa
from alembic import op

revision = "0028"
down_revision = "0027"


def upgrade() -> None:
    op.add_column("steps", sa.Column("secret_requests", sa.Text()))
