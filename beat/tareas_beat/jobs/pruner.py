"""Deletes old history once an hour, in batches with room between them for everything else."""

import time
from datetime import datetime

from tareas.operations.context import Context
from tareas.operations.definitions.timing import duration
from tareas.store.upkeep import pruning, sqlite_space

BATCH = 500
_BETWEEN_BATCHES_SECS = 0.1
_LONGEST_REST_SECS = 3600
_AFTER_FAULT_SECS = 5


class Pruner:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._since: datetime | None = None
        self.next_at = 0.0

    def run(self) -> None:
        kept = duration(self._ctx.settings.scheduler.history)
        self.next_at = time.monotonic() + _AFTER_FAULT_SECS
        database = self._ctx.db
        if database.file and not sqlite_space.empty_log(database):
            return
        with database.write() as tx:
            since = pruning.prune_runs(tx, self._since, tx.now - kept, BATCH)
            more = since or pruning.prune_the_rest(tx, tx.now - kept, BATCH)
        if database.file:
            more = sqlite_space.shrink(database) or more
            # The file is cut only when the log is written into it.
            sqlite_space.empty_log(database)
        rest = _BETWEEN_BATCHES_SECS if more else min(kept.total_seconds(), _LONGEST_REST_SECS)
        self._since, self.next_at = since, time.monotonic() + rest
