"""Writes what released/ lacks for the present format. test_released*.py open it in every later one."""

import gzip
import os
import tempfile
import zlib
from contextlib import contextmanager
from unittest import mock

from sqlalchemy import Boolean

from tareas.operations.config.sync import sync
from tareas.operations.transfer.importing import import_tasks
from tareas.store import migrate, schema
from tests.store import lived_in
from tests.store.frozen_files import ROOT, freeze
from tests.store.test_released import CRONTAB, FOLDER, ONESHOT, restore
from tests.support.bench import Bench
from tests.support.model_server import ModelServer, call, terminal, text


def fill(bench, model):
    model.replies(terminal("echo first", "echo second", reason="To count"))
    options = {"timezone": "Europe/Madrid", "max_steps": 7, "verify": "true", "workdir": "/tmp"}
    parked = bench.create(
        "Count", name="Parked", schedule="weekdays at 9am", model="openai-chat:own", **options
    )
    bench.scheduler.pause(bench.create(name="Paused", schedule="every 45m", trusted=True).id)
    sync(bench.ctx)
    bench.resume(
        *(run for run in bench.fire(bench.scheduler.get("Once").next_run_at) if run.task_name == "Once")
    )
    run = bench.work(parked)
    bench.scheduler.approve(run.approvals[0].id, always=True)
    bench.resume(run)


def fill_with_events(bench, model):
    model.replies(terminal("echo a,1 > r.csv"), call("attach", {"path": "r.csv"}), text("Seen"))
    watching = {"precheck": "echo page", "only_if_changed": True, "tools": ["attach"], "trusted": True}
    watcher = bench.create("Watch", name="Watcher", schedule="manual", model="openai-chat:own", **watching)
    following = {"after": "Watcher", "model": "script", "trusted": True, "variables": {"WORD": "follows"}}
    bench.create(
        '$ echo "$WORD $(cat "$TAREAS_INPUT_FILE")"', name="Follower", schedule="manual", **following
    )
    bench.create(name="Calendar", schedule="daily", max_runs=3, holidays="ES-MD", skip_dates=["2099-01-02"])
    import_tasks(bench.ctx, "crontab", CRONTAB)
    bench.scheduler.webhook(watcher)
    bench.work(watcher)


def statements(bench):
    for table in schema.metadata.sorted_tables:
        columns = [column for column in table.columns if column.name != "seq"]
        names = ", ".join(f'"{column.name}"' for column in columns)
        quoted = ", ".join(f'quote("{column.name}")' for column in columns)
        for row in bench.sql(f"SELECT {quoted} FROM {table.name} ORDER BY rowid"):
            switches = ({"0": "false", "1": "true"} if isinstance(c.type, Boolean) else {} for c in columns)
            values = ", ".join(words.get(value, value) for words, value in zip(switches, row, strict=True))
            yield f"INSERT INTO {table.name} ({names}) VALUES ({values});\n".replace(str(bench.folder), ROOT)


def dump(bench):
    heading = f"-- A database in format {migrate.HEAD}, for SQLite and PostgreSQL. It never changes.\n"
    return "".join([heading, *statements(bench)])


def backup(bench):
    bench.scheduler.backup(file := bench.folder / "backup")
    return gzip.compress(file.read_bytes())


@contextmanager
def filled(how, config=""):
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer() as model,
        Bench(folder, config=config, env=lived_in.owner(folder)) as bench,
        mock.patch.dict("os.environ", bench.env | model.env, clear=True),
    ):
        # It would otherwise hold this host's name.
        (bench.home / "host-id").write_text("released")
        yield bench, how(bench, model)


def write(name, data):
    """A file that is there never changes."""
    if not (path := FOLDER / name).exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)


def home():
    """Its files belong together, by their ids."""
    with filled(lived_in.fill) as (bench, files):
        files["files.json"] = freeze(bench.folder, lived_in.KEPT)
        # A push's diff is compressed, and names its remote.
        for seq, packed in bench.sql("SELECT seq, content FROM run_diffs"):
            content = zlib.compress(zlib.decompress(packed).replace(bytes(bench.folder), ROOT.encode()))
            bench.sql("UPDATE run_diffs SET content = :content WHERE seq = :seq", content=content, seq=seq)
        files["database.sql"] = dump(bench)

    def from_the_dump(bench, _):
        """A backup has a checksum, so its paths are rewritten before it is made."""
        (file := bench.folder / f"{migrate.HEAD}.sql").write_text(files["database.sql"])
        restore(f"sqlite:///{bench.home}/tareas.db", file)

    with filled(from_the_dump) as (bench, _):
        files["backup.gz"] = backup(bench)
    with filled(lived_in.initialise) as (_, written):
        return files | written


def main():
    os.umask(0o022)
    with filled(fill, f'[channels]\ndefault = "json://127.0.0.1:9"\n{ONESHOT}') as (bench, _):
        write(f"{migrate.HEAD}.sql", dump(bench))
    with filled(fill_with_events) as (bench, _):
        write(f"{migrate.HEAD}.backup.gz", backup(bench))
        write(f"{migrate.HEAD}.toml", bench.scheduler.export_tasks("Watcher", "Follower", "Calendar").toml)
    if not (FOLDER / migrate.HEAD).exists():
        for name, data in home().items():
            write(f"{migrate.HEAD}/{name}", data)


if __name__ == "__main__":
    main()
