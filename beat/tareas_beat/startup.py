"""What beat does once, before its first tick."""

import logging

from tareas.config.live import LiveSettings, summary_of
from tareas.errors import ConfigError
from tareas.operations.config import sync
from tareas.operations.context import Context
from tareas.operations.definitions.task_warnings import DISABLED

log = logging.getLogger(__name__)

_NOT_SYNCHRONISED = "The config file was not synchronised. The stored tasks go on as they were."


def open_for_work(ctx: Context) -> None:
    ctx.migrate()
    if ctx.settings.scheduler.sync_on_start and ctx.settings.config_digest:
        fault = sync_tasks(ctx)
        if isinstance(ctx.config, LiveSettings):
            ctx.config.tasks_fault = fault
    if not ctx.settings.scheduler.enabled:
        log.warning(DISABLED)


def sync_tasks(ctx: Context, *, reload: bool = False) -> str | None:
    """Store the config file's tasks. If the file has faults, return a sentence that says so."""
    try:
        # A saved file with a refused setting never comes into force, so only the first file can have one.
        report = sync.sync(ctx, reload=reload, at_start=True)
    except ConfigError as error:
        # A typo in one task must not stop the tasks that are already stored.
        for fault in error.faults:
            log.error("%s", fault)
        log.error(_NOT_SYNCHRONISED)
        return f"{_NOT_SYNCHRONISED} {summary_of(error)}"
    for warning in report.warnings:
        log.warning("%s", warning)
    if report.added or report.updated or report.removed:
        counts = len(report.added), len(report.updated), len(report.removed)
        log.info("Config tasks: %d added, %d updated, %d removed.", *counts)
    return None
