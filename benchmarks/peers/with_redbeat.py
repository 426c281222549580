"""RedBeat, which keeps its schedules in the broker's Redis."""

from celery.schedules import schedule
from redbeat import RedBeatSchedulerEntry
from redbeat.schedulers import get_redis

from benchmarks.peers.shared import BROKER_URL, DAY, LATER, TASK, app, celery_beat

app.conf.update(redbeat_redis_url=BROKER_URL)


def add(name, due):
    return RedBeatSchedulerEntry(
        name, TASK, schedule(DAY), args=[name], last_run_at=due - DAY, app=app
    ).save()


def store(names, due):
    due, client = due or LATER, get_redis(app)
    first = add(names[0], due)
    fields = client.hgetall(first.key)
    with client.pipeline(transaction=False) as pipeline:
        for name in names:
            key = first.generate_key(app, name)
            pipeline.hset(key, mapping=fields | {"definition": fields["definition"].replace(names[0], name)})
            # The score that an entry has after a run, by which beat leaves it alone until it is due.
            pipeline.zadd(app.redbeat_conf.schedule_key, {key: int(due.timestamp())})
        pipeline.execute()


def beat():
    celery_beat("redbeat.RedBeatScheduler")
