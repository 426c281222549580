"""The text that a run was started with."""

from sqlalchemy import bindparam, insert, select

from tareas.store.engine.database import Transaction
from tareas.store.schema import inputs, runs

_INSERT = insert(inputs)
_READ = select(inputs.c.text).where(inputs.c.run_id == bindparam("run_id"))


def add(tx: Transaction, run_id: str, text: str) -> None:
    tx.execute(_INSERT, {"run_id": run_id, "text": text})


def of_run(tx: Transaction, run_id: str) -> str | None:
    return tx.execute(_READ, {"run_id": run_id}).scalar()


def of_conversation(tx: Transaction, run_id: str) -> str | None:
    """The input of the first run in a chain of replies."""
    links = select(runs.c.id, runs.c.reply_to)
    chain = links.where(runs.c.id == run_id).cte(recursive=True)
    chain = chain.union_all(links.where(runs.c.id == chain.c.reply_to))
    return tx.execute(select(inputs.c.text).join(chain, chain.c.id == inputs.c.run_id)).scalar()
