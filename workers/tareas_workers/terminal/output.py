"""A command's output, bounded while it is read."""

import codecs
import threading
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from tareas.fair_lock import FairLock
from tareas.text.cut_output import SHOWN_AT_EACH_END, without_middle
from tareas.text.masking import HIDDEN, SHORTEST_SECRET, Mask

KEPT_AT_EACH_END = 500_000
_large_turn = FairLock()


def is_cut(shown: str) -> bool:
    """Whether the middle of this output was left out. Only then can it be longer than its two ends."""
    return len(shown) > 2 * SHOWN_AT_EACH_END


class Output:
    """Keeps the head and the tail of a stream of bytes, as text that any database can store."""

    def __init__(
        self,
        mask: Mask,
        on_bytes: Callable[[bytes], None] | None = None,
    ) -> None:
        self._mask, self._on_bytes = mask, on_bytes
        self._lock = threading.Lock()
        # The margin lets the mask recognise a secret that the cut goes through.
        self._room = KEPT_AT_EACH_END + mask.longest
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._head: list[str] = []
        self._tail: deque[str] = deque()
        self._length = self._tail_length = 0

    def add(self, chunk: bytes, *, final: bool = False) -> None:
        if self._on_bytes:
            self._on_bytes(chunk)
        text = self._decoder.decode(chunk, final).replace("\0", "\N{REPLACEMENT CHARACTER}")
        with self._lock:
            self._keep(text)

    def __len__(self) -> int:
        return self._length

    def turn(self) -> AbstractContextManager[object]:
        """Large outputs are handled one at a time, so other runs share the interpreter with only one."""
        return _large_turn if self._length > KEPT_AT_EACH_END else nullcontext()

    def _keep(self, text: str) -> None:
        free = max(self._room - self._length, 0)
        self._length += len(text)
        if free:
            self._head.append(text[:free])
        if rest := text[free:]:
            self._tail.append(rest)
            self._tail_length += len(rest)
            while self._tail_length - len(self._tail[0]) >= self._room:
                self._tail_length -= len(self._tail.popleft())

    def so_far(self) -> str:
        """The text to show while more may come, without an end that may turn out to begin a secret."""
        with self.turn():
            return without_middle(*self._whole(unfinished=""))

    def texts(self, *, cut_short: bool = False) -> tuple[str, str | None]:
        """The text to show and, if that is cut, the whole. The cut's offsets count from 0 in the whole."""
        self.add(b"", final=True)
        with self.turn():
            whole, lost = self._whole(unfinished=HIDDEN if cut_short else None)
        return without_middle(whole, lost), whole if is_cut(whole) else None

    def _whole(self, unfinished: str | None) -> tuple[str, int]:
        """The masked text, and how many characters its middle lacks.

        `unfinished` takes the place of the beginning of a secret at its end.
        """
        with self._lock:
            kept, length = "".join([*self._head, *self._tail]), self._length
        half, end = KEPT_AT_EACH_END, len(kept) if unfinished is None else self._mask.unfinished_at(kept)
        if unfinished and len(kept) - end < SHORTEST_SECRET:
            end = len(kept)
        ending = unfinished if unfinished and end < len(kept) else ""
        lost = max(length - 2 * half, 0)
        if lost:
            head, tail = self._mask.excerpt(kept, 0, half), self._mask.excerpt(kept, len(kept) - half, end)
            tail += ending
        else:
            kept = self._mask.excerpt(kept, 0, end) + ending
            head, tail = kept[:half], kept[half:]
        # Masking makes a short secret longer.
        lost += max(len(head) - half, 0) + max(len(tail) - half, 0)
        gap = f"\n[... {lost:,} characters not kept ...]\n" if lost else ""
        return f"{head[:half]}{gap}{tail[-half:]}", lost
