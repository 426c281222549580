"""Lets one part of a transaction fail by itself."""

from collections.abc import Callable

from sqlalchemy import exc, text

from tareas.errors import UnavailableError
from tareas.store.engine.database import Transaction


def attempt(tx: Transaction, work: Callable[[], None]) -> Exception | None:
    """Run `work`. If it raises, undo its writes and return the exception. Deferred writes are not undone.

    A fault of the database itself is raised, so that the whole transaction is tried again.
    """
    fault = None
    tx.execute(text("SAVEPOINT part"))
    try:
        work()
        tx.execute(text("RELEASE SAVEPOINT part"))
    except (exc.OperationalError, exc.InterfaceError, UnavailableError):
        raise
    except Exception as error:
        if isinstance(error, exc.DBAPIError) and error.connection_invalidated:
            raise
        tx.execute(text("ROLLBACK TO SAVEPOINT part"))
        # SQLAlchemy's own message quotes the statement's values.
        fault = getattr(error, "orig", None) or error
    return fault
