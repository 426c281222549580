"""Finding tasks by the words of their names."""

from sqlalchemy import ColumnElement, Table, and_, false, func, select

from tareas.store import schema
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import starts_with
from tareas.text.folding import folded

# One character can fold into many, and PostgreSQL limits the size of an index's entry.
_LONGEST_FOLDED = 400


def folded_name(name: str) -> str | None:
    """None for a name in ASCII, whose case a database can ignore by itself."""
    return None if name.isascii() else folded(name)[:_LONGEST_FOLDED]


def matching(tx: Transaction, search: str, tasks: Table = schema.tasks) -> ColumnElement[bool]:
    """The name holds every word, or the id starts with the text."""
    name: ColumnElement[str] = func.coalesce(tasks.c.folded_name, tasks.c.name)
    # SQLite's LIKE ignores ASCII case. PostgreSQL's lower() follows the locale unless told otherwise.
    name = func.lower(name.collate("C")) if tx.postgres else name
    words = [] if "\x00" in search else folded(search).split()
    patterns = ("%{}%".format(w.replace("/", "//").replace("%", "/%").replace("_", "/_")) for w in words)
    by_name = and_(*(name.like(pattern, escape="/") for pattern in patterns)) if words else false()
    if tx.execute(select(tasks.c.seq).where(by_id := starts_with(tasks.c.id, search)).limit(1)).first():
        return by_name | tasks.c.seq.in_(select(tasks.c.seq).where(by_id).correlate(None))
    return by_name
