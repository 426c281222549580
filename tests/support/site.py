"""An installation in a temporary folder: a home, a config file and a database, with no process running."""

import json
import os
import subprocess
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from unittest import mock

from sqlalchemy import bindparam, text

import tareas
from tareas.operations.runs import runs
from tareas.store.engine.database import Database
from tareas.store.migrate import migrate
from tareas.store.schema.columns import Instant
from tests.support.inherited import BIN, clean_environment

# A yearly schedule whose next slot is over five months ahead, whatever the date.
MONTHS_AWAY = f"0 0 1 {(datetime.now(UTC).month + 5) % 12 + 1} *"


@cache
def _migrated_database():
    """Migrating takes longer than most tests."""
    with tempfile.TemporaryDirectory() as folder:
        with closing(Database(f"sqlite:///{folder}/tareas.db")) as database:
            migrate(database)
        return Path(folder, "tareas.db").read_bytes()


class Site:
    children = ()

    def __init__(self, folder, database_url=None, *, config=None, env=None):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.config_path = self.home / "config.toml"
        self.env = clean_environment() | {"TAREAS_HOME": str(self.home), "TZ": "UTC", "COLUMNS": "160"}
        if database_url:
            self.env["TAREAS_DATABASE_URL"] = database_url
        self.env |= env or {}
        self._scheduler = None
        if config is not None:
            self.configure(config)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._disconnect()

    def _disconnect(self):
        if self._scheduler:
            self._scheduler.close()
            self._scheduler = None

    def configure(self, toml):
        """Write the config file. `scheduler` and `ctx` follow it at once, running processes in seconds."""
        self.config_path.write_text(toml)
        self._disconnect()

    @property
    def scheduler(self):
        if not self._scheduler:
            file = self.home / "tareas.db"
            if "TAREAS_DATABASE_URL" not in self.env and not (file.exists() or self.children):
                file.write_bytes(_migrated_database())
            with mock.patch.dict(os.environ, self.env):
                self._scheduler = tareas.Scheduler.from_config()
        return self._scheduler

    @property
    def ctx(self):
        return self.scheduler._ctx

    def create(self, prompt="Say hello", *, name="task", schedule=MONTHS_AWAY, **options):
        return self.scheduler.create(name=name, schedule=schedule, prompt=prompt, **options)

    def transcript(self, run):
        return runs.transcript(self.ctx, run.id)

    def sql(self, statement, **values):
        """For looking behind the interface, and for making time pass."""
        instants = [
            bindparam(key, type_=Instant()) for key, value in values.items() if isinstance(value, datetime)
        ]
        with self.ctx.db.write() as tx:
            result = tx.execute(text(statement).bindparams(*instants), values)
            tx.wake_beat()
            return result.all() if result.returns_rows else []

    def cli(self, *arguments, env=None, **how):
        command = [BIN / "tareas", *map(str, arguments)]
        how = (
            {"cwd": self.folder, "timeout": 120}
            | ({} if "input" in how else {"stdin": subprocess.DEVNULL})
            | how
        )
        return subprocess.run(command, env=self.env | (env or {}), capture_output=True, text=True, **how)

    def json(self, *arguments):
        done = self.cli(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


def now():
    return datetime.now(UTC)
