"""Tells the channels once when the installation has trouble, and once when it is over."""

import time
from dataclasses import replace
from datetime import datetime, timedelta

from tareas.errors import UnavailableError
from tareas.operations.context import Context
from tareas.operations.health import health
from tareas.operations.health.health import Trouble
from tareas.operations.notices import notices
from tareas.records import Level
from tareas.store.engine.database import Purpose
from tareas.store.upkeep import troubles
from tareas.store.upkeep.troubles import SeenTrouble
from tareas_beat.delivery.delivery_sender import DeliverySender

LOOK_SECS = 5
# A trouble is announced once it has lasted this long, so that a restart is not. It must also stay away for a
# while before it counts as over.
_LASTING = timedelta(seconds=15)
_OVER = timedelta(seconds=15)

Notice = tuple[str, str, Level]


def _begun(trouble: Trouble) -> Notice:
    return f"Tareas: {_clause(trouble.title)}", trouble.detail, "failure" if trouble.stops_work else "warning"


def _ended(title: str) -> Notice:
    return "Tareas: working again", f"This is over: {_clause(title)}.", "success"


def _clause(title: str) -> str:
    return title[0].lower() + title[1:].rstrip(".")


def _follow(
    seen: dict[str, SeenTrouble], found: list[Trouble], now: datetime
) -> tuple[dict[str, SeenTrouble], list[Notice]]:
    kept, news = dict[str, SeenTrouble](), list[Notice]()
    for trouble in {trouble.key: trouble for trouble in found}.values():
        row = seen.get(trouble.key) or SeenTrouble(trouble.key, trouble.title, now)
        tell = not row.told and (trouble.is_certain or abs(now - (row.since or now)) >= _LASTING)
        kept[row.key] = replace(row, over_since=None, told=row.told or tell)
        news += [_begun(trouble)] if tell else []
    # While beat, the broker or the workers are down, other troubles cannot be seen. Do not announce those as
    # over.
    hidden = any(trouble.key in ("beat", "broker", "workers") for trouble in found)
    for row in (row for key, row in seen.items() if key not in kept and row.told):
        if hidden or row.over_since is None or abs(now - row.over_since) < _OVER:
            kept[row.key] = replace(row, over_since=None if hidden else row.over_since or now)
        # Troubles can share a title, as those of two queues do. Do not call it over while it is still true.
        elif not any(trouble.title == row.title for trouble in found):
            news.append(_ended(row.title))
    return kept, list(dict.fromkeys(news))


class TroubleWatch:
    def __init__(self, ctx: Context, sender: DeliverySender) -> None:
        self._ctx, self._sender = ctx, sender
        self.next_at = 0.0
        # The database cannot hold the record of its own trouble.
        self._unusable_since: float | None = None
        self._told_of_database: str | None = None

    def run(self) -> None:
        self.next_at = time.monotonic() + LOOK_SECS
        with self._ctx.db.read() as tx:
            self._ctx.db.check(tx)
            found, seen = health.troubles_in(self._ctx, tx), troubles.seen(tx)
        if self._unusable_since is None and _follow(seen, found, tx.now) == (seen, []):
            return
        with self._ctx.db.write() as tx:
            tx.lock_all(Purpose.TROUBLES)
            kept, news = _follow(troubles.seen(tx), found, tx.now)
            troubles.replace_all(tx, kept)
            for notice in [*news, *([_ended(self._told_of_database)] if self._told_of_database else [])]:
                notices.about_installation(self._ctx, tx, *notice)
        self._unusable_since = self._told_of_database = None

    def database_failed(self, error: UnavailableError) -> None:
        self._unusable_since = self._unusable_since or time.monotonic()
        if not self._told_of_database and time.monotonic() - self._unusable_since >= _LASTING.total_seconds():
            trouble = health.of_database(error)
            self._told_of_database = trouble.title
            self._sender.send_without_database(*_begun(trouble))
