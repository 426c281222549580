"""A listing is one page for people, and all of its pages for programs."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from tareas.console.output import say

if TYPE_CHECKING:
    from tareas.records import Page

Item = TypeVar("Item")
_BATCH = 1000


def each(
    listing: "Callable[..., Page[Item]]", limit: int | None = None, cursor: str | None = None
) -> Iterator[Item]:
    while limit is None or limit > 0:
        page = listing(limit=min(limit or _BATCH, _BATCH), cursor=cursor)
        yield from page.items
        if (cursor := page.next_cursor) is None:
            return
        limit = None if limit is None else limit - len(page.items)


def foot(page: "Page[Item]", zone: str | None = None) -> None:
    notes = [f"Times are in {zone}."] if zone else []
    if page.next_cursor:
        notes.append(f"Showing {len(page.items):,}; there are more. Raise --limit to see them.")
    if notes:
        say(" ".join(notes), "dim")
