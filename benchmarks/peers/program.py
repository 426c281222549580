"""A peer's processes: `worker`, `beat MODULE COUNT DUE` and `add MODULE COUNT`."""

import json
import sqlite3
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from importlib import import_module

import redis
from celery import signals

from benchmarks.arrivals import arrivals
from benchmarks.peers.shared import BROKER_URL, DATABASE, TASK, app, say_ready


def worker():
    client = redis.Redis.from_url(BROKER_URL)

    @app.task(name=TASK)
    def start(name):
        client.rpush("started", json.dumps([name, time.time()]))

    signals.worker_ready.connect(say_ready)
    flags = "--pool threads --concurrency 32 --without-mingle --without-gossip"
    app.worker_main(["worker", *flags.split()])


def beat(module, count, due):
    with closing(sqlite3.connect(DATABASE)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    peer = import_module(f"benchmarks.peers.{module}")
    names = [f"task {number}" for number in range(int(count))]
    peer.store(names, datetime.fromtimestamp(float(due), UTC) if float(due) else None)
    peer.beat()


def add(module, count):
    peer, dues = import_module(f"benchmarks.peers.{module}"), []
    for number, due in arrivals(int(count)):
        peer.add(f"added {number}", datetime.fromtimestamp(due, UTC))
        dues.append(due)
    print(f"{json.dumps(dues)}\nAdded.")


if __name__ == "__main__":
    {"worker": worker, "beat": beat, "add": add}[sys.argv[1]](*sys.argv[2:])
