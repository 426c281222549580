"""A report and the replies that follow from it."""

from sqlalchemy import select

from tareas.store.engine.database import Transaction
from tareas.store.schema import runs


def ids_around(tx: Transaction, run_id: str) -> list[str]:
    """Every run in this one's conversation, in the order in which they were started."""
    earlier = runs.alias()
    up = select(runs.c.id, runs.c.seq, runs.c.reply_to).where(runs.c.id == run_id).cte("up", recursive=True)
    up = up.union(
        select(earlier.c.id, earlier.c.seq, earlier.c.reply_to).where(earlier.c.id == up.c.reply_to)
    )
    oldest = tx.execute(select(up).order_by(up.c.seq).limit(1)).one()
    # The report may have been pruned before the replies to it.
    first = runs.c.reply_to == oldest.reply_to if oldest.reply_to else runs.c.id == oldest.id
    later = runs.alias()
    down = select(runs.c.id, runs.c.seq).where(first).cte("down", recursive=True)
    down = down.union(select(later.c.id, later.c.seq).where(later.c.reply_to == down.c.id))
    return list(tx.execute(select(down.c.id).order_by(down.c.seq)).scalars())
