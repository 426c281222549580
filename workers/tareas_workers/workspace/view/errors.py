"""What can go wrong with a view. Each message is a whole sentence for the task's owner."""

from collections.abc import Collection

from tareas.text import quoted

_MOST_NAMED = 10


class ViewError(Exception):
    pass


class ChangedMeanwhileError(ViewError):
    def __init__(self, paths: Collection[str]) -> None:
        super().__init__(f"Something else has changed {named(paths)} since the run began.")


def named(paths: Collection[str]) -> str:
    more = len(paths) - _MOST_NAMED
    return ", ".join(map(quoted, sorted(paths)[:_MOST_NAMED])) + (f" and {more:,} more" if more > 0 else "")
