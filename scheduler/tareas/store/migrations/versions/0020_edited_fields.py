"""The audit trail lists the fields of an edit as data, where only its sentence held them."""

import json
import re

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.add_column("audit_events", sa.Column("edited_fields", sa.Text()))
    connection = op.get_bind()
    query = sa.text("SELECT seq, detail FROM audit_events WHERE action = 'edited'")
    # Any other detail leaves the column null, which counts as an edit of every field.
    rows = [
        {"seq": seq, "fields": json.dumps(detail.split(", "))}
        for seq, detail in connection.execute(query)
        if re.fullmatch(r"[a-z_]+(, [a-z_]+)*", detail or "")
    ]
    if rows:
        connection.execute(sa.text("UPDATE audit_events SET edited_fields = :fields WHERE seq = :seq"), rows)
