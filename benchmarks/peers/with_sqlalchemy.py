"""sqlalchemy-celery-beat."""

import json

from sqlalchemy_celery_beat.models import IntervalSchedule, Period, PeriodicTask
from sqlalchemy_celery_beat.session import SessionManager

from benchmarks.peers.shared import DATABASE, DAY, LATER, TASK, app, celery_beat, copy_task

app.conf.update(beat_dburi=f"sqlite:///{DATABASE}")
session = SessionManager().session_factory(app.conf.beat_dburi)


def add(name, due):
    daily = session.query(IntervalSchedule).one()
    session.add(
        PeriodicTask(
            schedule_model=daily, name=name, task=TASK, args=json.dumps([name]), last_run_at=due - DAY
        )
    )
    session.commit()


def store(names, due):
    session.add(IntervalSchedule(every=1, period=Period.DAYS))
    session.commit()
    add(names[0], due or LATER)
    copy_task(PeriodicTask.__tablename__, names)


def beat():
    celery_beat("sqlalchemy_celery_beat.schedulers:DatabaseScheduler")
