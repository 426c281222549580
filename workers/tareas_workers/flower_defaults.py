"""Closes and bounds Flower, which by itself lets anyone run tasks, and takes two dozen connections."""

import asyncio
import logging
import os
from collections.abc import Iterable

from flower.app import Flower
from flower.views import BaseHandler
from redis import Redis

from tareas.broker.redis_connections import shared_pool
from tareas.broker.settings import Broker
from tareas.config import Settings
from tareas.config.home import person_token
from tareas.service.logs import set_up_logging

log = logging.getLogger(__name__)


class _QueueLengths:
    """For Flower's Broker page, whose own client reads the URL its own way and connects for each request."""

    def __init__(self, broker: Broker) -> None:
        self._redis = Redis(connection_pool=shared_pool(broker.url))

    async def queues(self, names: Iterable[str]) -> list[dict[str, object]]:
        return [{"name": name, "messages": await asyncio.to_thread(self._redis.llen, name)} for name in names]


def apply(settings: Settings, broker: Broker) -> None:
    """Call before Flower reads its options. Flags on its command line still win."""
    # Overwritten, not defaulted: any that are set already belong to another program's Flower.
    os.environ.update(
        FLOWER_ADDRESS=settings.flower.host,
        FLOWER_PORT=str(settings.flower.port),
        FLOWER_BASIC_AUTH=f"tareas:{person_token(settings)}",
        FLOWER_READ_ONLY="true",
        # Otherwise it executes any flowerconfig.py in the current folder.
        FLOWER_CONF=os.devnull,
        FLOWER_LOGGING="none",
        # The arguments show the task's name.
        FLOWER_TASKS_COLUMNS="args,state,received,runtime,worker,uuid",
        # It holds them in memory, at over 5 kB each, and its own limit is 100,000.
        FLOWER_MAX_TASKS="2000",
        # Each restart or deployment can bring workers with new names.
        FLOWER_PURGE_OFFLINE_WORKERS="3600",
        # Workers always send events, so it need not ask them to every five seconds.
        FLOWER_ENABLE_EVENTS="false",
    )
    # Each thread that asks the workers something waits for the answer on a connection of its own.
    Flower.max_workers = 2
    BaseHandler.get_broker = lambda _: _QueueLengths(broker)
    set_up_logging(settings, "flower")
    # It warns four times whenever it starts before a worker, and asks again when a page needs to know.
    logging.getLogger("flower.inspector").setLevel(logging.ERROR)
    log.info("Flower is starting. Its user is tareas, and its password is your token.")
