"""The app of `celery -A tareas_workers worker` and `celery -A tareas_workers flower`."""

import logging
import uuid
from collections.abc import Callable
from typing import Any

from celery import signals
from celery.bin.worker import worker as worker_command
from celery.concurrency.prefork import TaskPool as PreforkPool
from flower.command import flower as flower_command
from kombu.exceptions import OperationalError

from tareas.broker import redis_faults
from tareas.broker.settings import RUN_TASK
from tareas.config.live import LiveSettings
from tareas.service.logs import Event, set_up_logging
from tareas.startup import check_database, settings_and_broker
from tareas.text import counted
from tareas_workers import allocator, flower_defaults, open_files

log = logging.getLogger(__name__)

settings, broker = settings_and_broker(with_database=False)

app = broker.celery_app("tareas_workers")
app.conf.update(
    worker_concurrency=settings.worker.concurrency,
    worker_consumer="tareas_workers.consumer:RunConsumer",
    worker_send_task_events=True,
    # Together these leave a run on the broker, free for any worker, until this one has a slot for it.
    task_acks_late=True,
    worker_prefetch_multiplier=1,
    worker_enable_prefetch_count_reduction=False,
)


def _set_up_worker() -> None:
    # Imported here, since Flower has no use for the agent and its libraries.
    from tareas.store.runs.outbox import Outgoing
    from tareas_workers.worker import Worker

    check_database(settings)
    allocator.release_large_buffers()
    own_queue = f"tareas-worker-{uuid.uuid4()}"
    served: list[str] = []

    def send_to_self(run: Outgoing) -> None:
        try:
            app.send_task(
                RUN_TASK, [run.run_id], queue=own_queue, argsrepr=run.label, ignore_result=True, retry=False
            )
        except OperationalError as error:
            cause = error.__cause__ if isinstance(error.__cause__, Exception) else error
            raise redis_faults.explained(cause, broker.label) from None

    config = LiveSettings(settings, "worker")
    worker = Worker(config, send_to_self)

    def run(run_id: str) -> str:
        return worker.run(run_id)

    def _prepare(instance: Any, **_: object) -> None:
        open_files.make_room(instance.concurrency)
        served.extend(app.amqp.queues.consume_from)
        app.amqp.queues.select(served)
        app.amqp.queues.select_add(own_queue)
        worker.prepare(tuple(served), instance.concurrency, forks=issubclass(instance.pool_cls, PreforkPool))

    def _ready(sender: Any, **_: object) -> None:
        worker.ready()
        slots = counted(sender.controller.concurrency, "slot")
        log.info(
            "Worker is ready: %s for %s.",
            slots,
            ", ".join(served),
            extra={"event": Event.READY},
        )

    app.task(name=RUN_TASK)(run)
    signals.setup_logging.connect(lambda **_: set_up_logging(config, "worker"), weak=False)
    signals.celeryd_after_setup.connect(_prepare, weak=False)
    signals.worker_ready.connect(_ready, weak=False)
    signals.worker_process_init.connect(lambda **_: worker.forked(), weak=False)
    signals.worker_shutting_down.connect(lambda how, **_: worker.drain(gently=how == "Warm"), weak=False)
    signals.worker_shutdown.connect(lambda **_: worker.leave(), weak=False)


def _before(command: Any, set_up: Callable[[], None]) -> None:
    """Celery has no signal for Flower's start, and only logs an error that a signal's handler raises."""
    start = command.callback

    def set_up_and_start(**options: object) -> object:
        set_up()
        return start(**options)

    command.callback = set_up_and_start


_before(worker_command, _set_up_worker)
_before(flower_command, lambda: flower_defaults.apply(settings, broker))
# Not the `worker_pool` setting, which Celery lets win over an explicit `--pool prefork`.
next(option for option in worker_command.params if option.name == "pool").default = "threads"
