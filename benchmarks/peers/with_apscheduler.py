"""APScheduler with an SQL job store, whose jobs send a Celery message."""

import pickle
import threading

from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler

from benchmarks.peers.shared import DATABASE, LATER, POLL_SECS, TASK, app, say_ready

jobs = SQLAlchemyJobStore(url=f"sqlite:///{DATABASE}")
# By default a job that is a second late is dropped.
scheduler = BackgroundScheduler(
    jobstores={"default": jobs}, job_defaults={"misfire_grace_time": None}, timezone="UTC"
)
scheduler.start(paused=True)


def send(name):
    app.send_task(TASK, [name], ignore_result=True)


def add(name, due):
    return scheduler.add_job(send, "interval", days=1, start_date=due, args=[name], id=name)


def store(names, due):
    due = due or LATER
    state = add(names[0], due).__getstate__()
    states = {name: pickle.dumps(state | {"id": name, "args": (name,)}) for name in names[1:]}
    rows = [{"id": name, "next_run_time": due.timestamp(), "job_state": job} for name, job in states.items()]
    if rows:
        with jobs.engine.begin() as connection:
            connection.execute(jobs.jobs_t.insert(), rows)


def beat():
    scheduler.resume()
    say_ready()
    # It is never told of a job that another process adds.
    while not threading.Event().wait(POLL_SECS):
        scheduler.wakeup()
