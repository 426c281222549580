"""Writes the files in released/ for the present format, which test_released.py opens in every later one."""

import gzip
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from sqlalchemy import Boolean

from tareas.operations.config.sync import sync
from tareas.operations.transfer.importing import import_tasks
from tareas.store import migrate, schema
from tests.store.test_released import CRONTAB, ONESHOT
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
            yield f"INSERT INTO {table.name} ({names}) VALUES ({values});\n".replace(
                str(bench.folder), "/srv"
            )


@contextmanager
def filled(how, config):
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer() as model,
        Bench(folder, config=config) as bench,
        mock.patch.dict("os.environ", bench.env | model.env, clear=True),
    ):
        how(bench, model)
        yield bench


def write(ending, data):
    with (Path(__file__).with_name("released") / f"{migrate.HEAD}.{ending}").open("xb") as file:
        file.write(data)


def main():
    with filled(fill, f'[channels]\ndefault = "json://127.0.0.1:9"\n{ONESHOT}') as bench:
        heading = f"-- A database in format {migrate.HEAD}, for SQLite and PostgreSQL. It never changes.\n"
        write("sql", "".join([heading, *statements(bench)]).encode())
    with filled(fill_with_events, "") as bench:
        bench.scheduler.backup(file := bench.folder / "backup")
        write("backup.gz", gzip.compress(file.read_bytes()))
        write("toml", bench.scheduler.export_tasks("Watcher", "Follower", "Calendar").toml.encode())


if __name__ == "__main__":
    main()
