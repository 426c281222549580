"""Writing the whole database to one file, and loading that into a database."""

from contextlib import ExitStack
from pathlib import Path

from tareas.config.home import make_home
from tareas.errors import InputError
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.operations.transfer import after_restore
from tareas.records import Record
from tareas.store.engine.database import Transaction
from tareas.store.upkeep import allowances, backups
from tareas.store.upkeep.allowances import Allowed as Allowed


class Backup(Record):
    path: str
    size: int
    tasks: int
    runs: int
    people: int


class Restored(Backup):
    waiting: after_restore.Waiting
    # The backup of the database that was replaced.
    kept: str | None
    # What that database no longer allowed. Null if there was none with the same past to say.
    ended: Allowed | None
    allowed: Allowed


def back_up(ctx: Context, file: str | Path) -> Backup:
    ctx.require(Permission.BACK_UP)
    path = _path(file)
    if ctx.db.file and not ctx.db.file.exists() and not ctx.db.file.is_symlink():
        # An empty backup would pass for a good one.
        raise InputError(f"There is no database at {ctx.db.file}, so there is nothing to back up.")
    ctx.migrate()
    return _described(path, backups.write(ctx.db, path))


def restore(ctx: Context, file: str | Path, *, replace: bool = False) -> Restored:
    ctx.require(Permission.BACK_UP)
    path = _path(file)
    home = make_home(ctx.settings)
    present: allowances.Present | None = None
    kept: str | None = None

    def keep(tx: Transaction, unfinished: dict[str, int]) -> None:
        nonlocal present, kept
        present, kept = (
            allowances.read(tx, unfinished),
            str(home / f"replaced-{tx.now:%Y%m%dT%H%M%S.%f}.backup"),
        )
        backups.write(ctx.db, Path(kept))
        on_failure.callback(Path(kept).unlink, missing_ok=True)

    if replace:
        # Its backup is written through another connection, which must already find the present format.
        ctx.migrate()
    with (
        ExitStack() as on_failure,
        backups.restoring(ctx.db, path, home, keep if replace else None) as loaded,
    ):
        tx, contents = loaded
        ended = after_restore.allow_no_more(ctx, tx, present) if present else None
        waiting, allowed = after_restore.hold(ctx, tx), allowances.allowed(tx)
        # A commit that reports a failure may still have happened, so from here on that backup stays.
        on_failure.pop_all()
    return Restored(
        **dict(_described(path, contents)), waiting=waiting, kept=kept, ended=ended, allowed=allowed
    )


def _path(file: str | Path) -> Path:
    if str(file) == "-":
        raise InputError("A backup cannot go through a pipe. Name a file.")
    return Path(file).expanduser().absolute()


def _described(path: Path, contents: backups.Contents) -> Backup:
    return Backup(path=str(path), size=path.stat().st_size, **contents._asdict())
