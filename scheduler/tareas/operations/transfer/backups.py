"""Writing the whole database to one file, and loading that into an empty database."""

from pathlib import Path

from tareas.config.home import make_home
from tareas.errors import InputError
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.operations.transfer import after_restore
from tareas.records import Record
from tareas.store.upkeep import backups


class Backup(Record):
    path: str
    size: int
    tasks: int
    runs: int
    people: int


class Restored(Backup):
    waiting: after_restore.Waiting


def back_up(ctx: Context, file: str | Path) -> Backup:
    ctx.require(Permission.BACK_UP)
    path = _path(file)
    if ctx.db.file and not ctx.db.file.exists() and not ctx.db.file.is_symlink():
        # An empty backup would pass for a good one.
        raise InputError(f"There is no database at {ctx.db.file}, so there is nothing to back up.")
    ctx.migrate()
    return _described(path, backups.write(ctx.db, path))


def restore(ctx: Context, file: str | Path) -> Restored:
    ctx.require(Permission.BACK_UP)
    path = _path(file)
    with backups.restoring(ctx.db, path, make_home(ctx.settings)) as (tx, contents):
        waiting = after_restore.hold(ctx, tx)
    return Restored(**dict(_described(path, contents)), waiting=waiting)


def _path(file: str | Path) -> Path:
    if str(file) == "-":
        raise InputError("A backup cannot go through a pipe. Name a file.")
    return Path(file).expanduser().absolute()


def _described(path: Path, contents: backups.Contents) -> Backup:
    return Backup(path=str(path), size=path.stat().st_size, **contents._asdict())
