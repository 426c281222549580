"""Keeps part of a channel's daily quota for requests and alerts."""

from collections.abc import Callable

from tareas.channels.content.message import Content, Progress
from tareas.errors import TareasError

_KEPT = "the rest of the channel's daily quota is kept for requests and alerts."
_CUT = "cut for the quota"


class QuotaError(TareasError):
    """The message is given up. Sent later, a day's results would use up the next day's quota."""


def must_cut(content: Content, parts: int, spare: Callable[[], int | None], progress: Progress) -> bool:
    """Whether to send one message and no files. `spare` counts the messages that results may still use."""
    needed = parts + len(content.files)
    # A message that has begun goes on as it began.
    if progress.marks or (needed == 1 and not content.is_result):
        return _CUT in progress.marks
    if (left := spare()) is None or needed <= left:
        return False
    if content.is_result and left < 1:
        raise QuotaError(f"A result was not sent: {_KEPT}")
    progress.marks[_CUT] = ""
    for file in content.files:
        progress.refuse(file.name, _KEPT)
    return True
