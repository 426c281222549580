"""The Celery app that every peer sends with.

Each peer's module has `store(names, due)`, which may go round the peer's interface to be quick,
`add(name, due)`, which does not, and `beat()`. A task that is due is daily, and last ran a day before.
"""

import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

from celery import Celery, signals

BROKER_URL, DATABASE = os.environ["BROKER_URL"], os.environ["DATABASE"]
TASK = "start"
DAY = timedelta(days=1)
LATER = datetime.now(UTC) + DAY / 2
# django-celery-beat loads only the cron tasks of hours near the present, and always those of 4 o'clock.
FAR_HOUR = 5 if LATER.hour == 4 else LATER.hour
POLL_SECS = 5

app = Celery(broker=BROKER_URL, fixups=[])
app.conf.update(
    task_ignore_result=True, result_expires=None, beat_max_loop_interval=POLL_SECS, timezone="UTC"
)


def say_ready(**_):
    os.write(1, b"Ready.\n")


def celery_beat(scheduler):
    signals.beat_init.connect(say_ready)
    app.start(["beat", "--scheduler", scheduler])


def copy_task(table, names):
    """Repeat the table's one row, which is the first of `names`, for each of the others."""
    with closing(sqlite3.connect(DATABASE)) as connection, connection:
        columns = [row[1] for row in connection.execute(f"PRAGMA table_info({table})") if row[1] != "id"]
        values = ({"name": ":name", "args": "json_array(:name)"}.get(column, column) for column in columns)
        connection.executemany(
            f"INSERT INTO {table} ({', '.join(columns)}) "
            f"SELECT {', '.join(values)} FROM {table} WHERE id = 1",
            ({"name": name} for name in names[1:]),
        )
