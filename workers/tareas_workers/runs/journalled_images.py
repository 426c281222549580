"""The images in a run's tool results."""

from collections.abc import Mapping, Sequence

from tareas_workers.model import images
from tareas_workers.model.images import MOST_IN_A_RESULT, MOST_IN_A_RUN, Image

_LEFT_OUT = (
    f"[Not every image is shown. The limits are {MOST_IN_A_RESULT} in a result and {MOST_IN_A_RUN} in a run.]"
)


class JournalledImages:
    def __init__(self, stored: Mapping[tuple[int, int], str]) -> None:
        self._by_step = {place: images.load(text) for place, text in stored.items()}

    def at(self, place: tuple[int, int]) -> tuple[Image, ...]:
        return self._by_step.get(place, ())

    def add(self, place: tuple[int, int], new: Sequence[Image], output: str) -> tuple[str | None, str]:
        """What the step is to store: the images within the limits, and its output."""
        if not new:
            return None, output
        room = min(MOST_IN_A_RESULT, MOST_IN_A_RUN - sum(map(len, self._by_step.values())))
        kept = self._by_step[place] = tuple(new[:room])
        return images.dump(kept), output if len(kept) == len(new) else f"{output}\n{_LEFT_OUT}"
