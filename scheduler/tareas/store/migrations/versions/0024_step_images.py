"""A step keeps the images of a tool's result."""

import sqlalchemy as sa
from alembic import op

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    op.add_column("steps", sa.Column("images", sa.Text()))
