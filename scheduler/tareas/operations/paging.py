"""Follows a listing from page to page."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from tareas.records import Page

Item = TypeVar("Item")
_BATCH = 1000


def each(
    listing: "Callable[..., Page[Item]]", limit: int | None = None, cursor: str | None = None
) -> Iterator[Item]:
    """Up to `limit` items, or to the end."""
    while True:
        page = listing(limit=_BATCH if limit is None else min(limit, _BATCH), cursor=cursor)
        yield from page.items
        limit = None if limit is None else limit - len(page.items)
        if (cursor := page.next_cursor) is None or limit == 0:
            return
