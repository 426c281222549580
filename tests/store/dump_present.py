"""Writes released/<present format>.sql, the database that test_released.py opens in every later version."""

import tempfile
from pathlib import Path
from unittest import mock

from tareas.operations.sync import sync
from tareas.store import migrate, schema
from tests.store.test_released import ONESHOT
from tests.support.bench import Bench
from tests.support.model_server import ModelServer, terminal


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


def statements(bench):
    for table in schema.metadata.sorted_tables:
        columns = [column for column in table.columns if column.name != "seq"]
        names = ", ".join(f'"{column.name}"' for column in columns)
        quoted = ", ".join(f'quote("{column.name}")' for column in columns)
        for row in bench.sql(f"SELECT {quoted} FROM {table.name} ORDER BY rowid"):
            switches = (
                {"0": "false", "1": "true"} if isinstance(c.type, schema.Boolean) else {} for c in columns
            )
            values = ", ".join(words.get(value, value) for words, value in zip(switches, row, strict=True))
            yield f"INSERT INTO {table.name} ({names}) VALUES ({values});\n".replace(
                str(bench.folder), "/srv"
            )


def main():
    config = f'[channels]\ndefault = "json://127.0.0.1:9"\n{ONESHOT}'
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer() as model,
        Bench(folder, config=config) as bench,
        mock.patch.dict("os.environ", bench.env | model.env, clear=True),
    ):
        fill(bench, model)
        heading = f"-- A database in format {migrate.HEAD}, for SQLite and PostgreSQL. It never changes.\n"
        with (Path(__file__).with_name("released") / f"{migrate.HEAD}.sql").open("x") as dump:
            dump.writelines([heading, *statements(bench)])


if __name__ == "__main__":
    main()
