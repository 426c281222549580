"""Opens transactions, on SQLite or PostgreSQL."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from weakref import WeakValueDictionary

from sqlalchemy import exc, text

from tareas.config.settings import CONNECTIONS
from tareas.errors import ConfigError, StatementError, UnavailableError
from tareas.fair_lock import FairLock
from tareas.store.engine.backend import Backend, Watch
from tareas.store.engine.format_check import FormatCheck
from tareas.store.engine.outages import is_outage
from tareas.store.engine.pool import WAIT_SECS
from tareas.store.engine.transaction import Purpose, Transaction
from tareas.text.masking import hide_password

__all__ = ["Database", "Purpose", "Transaction", "lock_wait"]

_lock_wait_secs: ContextVar[float | None] = ContextVar("lock_wait_secs", default=None)
_LIMIT_LOCK_WAIT = text("SELECT set_config('lock_timeout', :wait, true)")


@contextmanager
def lock_wait(seconds: float) -> Iterator[None]:
    """Inside the block, this thread waits at most `seconds` for a locked row, then gets StatementError."""
    token = _lock_wait_secs.set(seconds)
    try:
        yield
    finally:
        _lock_wait_secs.reset(token)


class Database:
    def __init__(self, url: str, connections: int = CONNECTIONS) -> None:
        """`connections` is the most that it opens to PostgreSQL."""
        self.label = hide_password(url)
        self.postgres = not url.startswith("sqlite")
        try:
            self._backend = _backend(url, self.postgres, connections)
        except ConfigError:
            raise
        except (exc.ArgumentError, ValueError):
            raise ConfigError([f"The database URL {self.label} is malformed."]) from None
        self.engine = self._backend.engine
        self._task_turns: WeakValueDictionary[str, FairLock] = WeakValueDictionary()
        self.format_check = FormatCheck(self.label)
        self._errors: tuple[type[Exception], ...] = (exc.DBAPIError, exc.TimeoutError, *self._backend.errors)

    @property
    def file(self) -> Path | None:
        return self._backend.path

    def read(self, *, urgent: bool = False) -> AbstractContextManager[Transaction]:
        """One connection is kept for `urgent` work, which must be short and wait for no lock."""
        return self._transaction(writes=False, urgent=urgent)

    def write(
        self, *, urgent: bool = False, for_task: str | None = None
    ) -> AbstractContextManager[Transaction]:
        """Writes `for_task` lock that task, and so go one at a time anyway.

        They wait for each other first, so that other tasks wait for a connection behind only one of them.
        That wait is limited, or they would each sit out a silent database's timeout, one after another.
        """
        turn = self._task_turns.setdefault(for_task, FairLock(WAIT_SECS, _no_turn)) if for_task else None
        return self._transaction(writes=True, urgent=urgent, turn=turn)

    def check(self, within: Transaction | None = None) -> None:
        """Raise UnavailableError if writes cannot work. It writes nothing."""
        with nullcontext(within) if within else self.read() as tx:
            obstacle = self._backend.obstacle(tx.connection)
        if obstacle:
            raise UnavailableError(f"Cannot write to the database {self.label}: {obstacle}")

    def watch(self) -> Watch:
        return self._backend.watch()

    def close(self) -> None:
        self._backend.close()

    @contextmanager
    def _transaction(
        self, *, writes: bool, urgent: bool, turn: FairLock | None = None
    ) -> Iterator[Transaction]:
        backend = self._backend
        try:
            with turn or nullcontext(), backend.connection(writes=writes, urgent=urgent) as connection:
                tx = Transaction(backend, connection, writes=writes)
                if self.postgres and (secs := _lock_wait_secs.get()):
                    tx.execute(_LIMIT_LOCK_WAIT, {"wait": f"{secs * 1000:.0f}ms"})
                self.format_check.require(tx)
                yield tx
                tx.commit()
        except (exc.IntegrityError, exc.DataError):
            raise
        except self._errors as error:
            original = getattr(error, "orig", None) or error
            cause = backend.explain(original)
            if not is_outage(original):
                raise StatementError(f"The database {self.label} refused a statement: {cause}") from error
            raise UnavailableError(f"Cannot use the database {self.label}: {cause}") from error


def _no_turn() -> Exception:
    return exc.TimeoutError(f"this task's earlier writes have not ended in {WAIT_SECS} s")


def _backend(url: str, postgres: bool, connections: int) -> Backend:
    # Each driver takes a while to import.
    if postgres:
        from tareas.store.engine.postgres import Postgres

        return Postgres(url, connections)
    from tareas.store.engine.sqlite import Sqlite

    return Sqlite(url)
