"""Rules, hosts and limits on steps, and what a request shows and suggests."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _required(name: str, kind: Any, default: str) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=sa.text(default))


def upgrade() -> None:
    for name in ("rules", "hosts_reached", "hosts_refused", "limit_passed"):
        op.add_column("steps", sa.Column(name, sa.Text()))
    op.add_column("steps", _required("outside_sandbox", sa.Boolean(), "false"))
    for name in (
        "why",
        "host",
        "last_command",
        "last_output",
        "suggested_rules",
        "granted_rules",
        "proposal",
    ):
        op.add_column("approvals", sa.Column(name, sa.Text()))
    op.add_column("approvals", sa.Column("last_exit_code", sa.Integer()))
    for name in ("once_only", "outside_sandbox", "rest_of_run"):
        op.add_column("approvals", _required(name, sa.Boolean(), "false"))
    for name in ("past_requests", "past_covered"):
        op.add_column("approvals", _required(name, sa.Integer(), "0"))
    op.create_index("approvals_of_task", "approvals", ["task_id", "seq"])
