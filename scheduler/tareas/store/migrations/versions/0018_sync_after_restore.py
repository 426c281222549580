"""A restore remembers whether the config file has been synchronised since."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column(
        "restores", sa.Column("synced", sa.Boolean, nullable=False, server_default=sa.text("false"))
    )
