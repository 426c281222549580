"""Closes Flower, which by itself lets anyone who can reach it run and revoke tasks."""

import logging
import os

from tareas.config import Settings
from tareas.config.home import person_token
from tareas.service.logs import set_up_logging

log = logging.getLogger(__name__)


def apply(settings: Settings) -> None:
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
        # Each restart or deployment can bring workers with new names.
        FLOWER_PURGE_OFFLINE_WORKERS="3600",
    )
    set_up_logging(settings, "flower")
    # It warns four times whenever it starts before a worker, and asks again when a page needs to know.
    logging.getLogger("flower.inspector").setLevel(logging.ERROR)
    log.info("Flower is starting. Its user is tareas, and its password is your token.")
