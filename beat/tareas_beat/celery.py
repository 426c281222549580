"""The app of `celery -A tareas_beat beat`."""

from celery import signals

from tareas.config.live import LiveSettings
from tareas.service.logs import set_up_logging
from tareas.startup import settings_and_broker

settings, broker = settings_and_broker()
config = LiveSettings(settings, "beat")

app = broker.celery_app("tareas_beat")
app.conf.update(
    beat_scheduler="tareas_beat.scheduler:SqlScheduler",
    beat_max_loop_interval=settings.scheduler.tick_interval_secs,
    tareas_config=config,
)
signals.setup_logging.connect(lambda **_: set_up_logging(config, "beat"), weak=False)
