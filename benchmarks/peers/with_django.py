"""django-celery-beat."""

import json

import django
from django.apps import apps
from django.conf import settings
from django.core.management import call_command

from benchmarks.peers.shared import DATABASE, DAY, FAR_HOUR, TASK, celery_beat, copy_task

settings.configure(
    INSTALLED_APPS=["django_celery_beat"],
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": DATABASE,
            "CONN_MAX_AGE": None,
            "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 30},
        }
    },
    TIME_ZONE="UTC",
    USE_TZ=True,
)
django.setup()


def _rows(model):
    return apps.get_model("django_celery_beat", model).objects


def add(name, due):
    if due:
        daily, _ = _rows("IntervalSchedule").get_or_create(every=1, period="days")
        timing = {"interval": daily, "last_run_at": due - DAY}
    else:
        timing = {"crontab": _rows("CrontabSchedule").create(minute="0", hour=str(FAR_HOUR))}
    _rows("PeriodicTask").create(name=name, task=TASK, args=json.dumps([name]), **timing)


def store(names, due):
    call_command("migrate", verbosity=0)
    add(names[0], due)
    copy_task("django_celery_beat_periodictask", names)


def beat():
    celery_beat("django_celery_beat.schedulers:DatabaseScheduler")
