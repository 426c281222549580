"""What beat publishes is an ordinary Celery message that holds a run's id and nothing to execute."""

import json
import uuid

import pytest

from tareas.broker.settings import RUN_TASK, Broker
from tareas.store.runs.outbox import Outgoing
from tareas_beat.publishing.celery_messages import STAMP
from tareas_beat.publishing.publisher import Publisher
from tests.support.servers import wait_for
from tests.support.site import now

RUN = Outgoing(str(uuid.uuid4()), 'A "name" with %(id)s, <id> and ñ', "attic")
STOCK_APP = f"""
import sys
from celery import Celery
app = Celery(broker="BROKER")
@app.task(name="{RUN_TASK}")
def run(run_id):
    print("stock worker ran", run_id, file=sys.__stdout__, flush=True)
"""


def publisher(redis):
    return Publisher(Broker(redis.url).celery_app("test"), Broker(redis.url))


def without_nulls(message):
    message["properties"].pop("reply_to", None)
    return message | {
        "headers": {name: value for name, value in message["headers"].items() if value is not None}
    }


def test_a_message_is_what_celery_itself_would_send(redis):
    publisher(redis).publish([RUN], stamp := now())
    ours = json.loads(redis.client().rpop("attic"))
    Broker(redis.url).celery_app("test").send_task(
        RUN_TASK,
        [RUN.run_id],
        queue="attic",
        task_id=ours["headers"]["id"],
        argsrepr=RUN.label,
        ignore_result=True,
        headers={STAMP: stamp.isoformat(), "origin": ours["headers"]["origin"]},
    )
    theirs = json.loads(redis.client().rpop("attic"))
    # Celery copies its options among the properties too, where no worker reads them.
    del theirs["properties"]["argsrepr"]
    theirs["properties"]["delivery_tag"] = ours["properties"]["delivery_tag"]
    assert without_nulls(ours) == without_nulls(theirs)


def test_every_message_has_a_fresh_id_and_keeps_its_place(redis):
    runs = [RUN._replace(task_name=str(n)) for n in range(3)]
    for _ in range(2):
        publisher(redis).publish(runs, now())
    headers = [json.loads(message)["headers"] for message in redis.client().rpop("attic", 10)]
    assert [header["argsrepr"] for header in headers] == [run.label for run in runs] * 2
    assert len({uuid.UUID(header["id"]) for header in headers}) == 6


@pytest.mark.parametrize("database", ["sqlite"])
def test_a_worker_that_knows_nothing_of_tareas_runs_it(cluster, redis):
    (cluster.folder / "stock.py").write_text(STOCK_APP.replace("BROKER", redis.url))
    publisher(redis).publish([RUN], now())
    worker = cluster.spawn("celery", "-A", "stock", "worker", "-P", "solo", "-Q", "attic", "--without-mingle")
    assert wait_for(lambda: f"stock worker ran {RUN.run_id}" in worker.log, what="the stock worker")
