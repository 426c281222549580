"""A command's output, bounded while it is read."""

import codecs
from collections import deque

from tareas.text.masking import Mask

SHOWN_AT_EACH_END = 8 * 1024
KEPT_AT_EACH_END = 500_000


def is_cut(shown: str) -> bool:
    """Only both ends with a marker between them are this long."""
    return len(shown) > 2 * SHOWN_AT_EACH_END


class Output:
    """Keeps the head and the tail of a stream of bytes, as text that any database can store."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        # The margin lets the mask recognise a secret that the cut goes through.
        self._room = KEPT_AT_EACH_END + mask.longest
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._head: list[str] = []
        self._tail: deque[str] = deque()
        self._length = self._tail_length = 0

    def add(self, chunk: bytes, *, final: bool = False) -> None:
        text = self._decoder.decode(chunk, final).replace("\0", "\N{REPLACEMENT CHARACTER}")
        free = max(self._room - self._length, 0)
        self._length += len(text)
        if free:
            self._head.append(text[:free])
        if rest := text[free:]:
            self._tail.append(rest)
            self._tail_length += len(rest)
            while self._tail_length - len(self._tail[0]) >= self._room:
                self._tail_length -= len(self._tail.popleft())

    def texts(self) -> tuple[str, str | None]:
        """The text to show and, if that is cut, the whole. The cut's offsets count from 0 in the whole."""
        self.add(b"", final=True)
        whole, lost = self._whole()
        start, end = SHOWN_AT_EACH_END, len(whole) - SHOWN_AT_EACH_END
        if end <= start:
            return whole, None
        more = f"; {lost:,} more were not kept" if lost else ""
        marker = f"[... {end - start:,} characters cut, from offset {start} to {end}{more} ...]"
        return f"{whole[:start]}\n{marker}\n{whole[end:]}", whole

    def _whole(self) -> tuple[str, int]:
        """The masked text, and how many characters its middle lacks."""
        kept, half = "".join([*self._head, *self._tail]), KEPT_AT_EACH_END
        lost = max(self._length - 2 * half, 0)
        if lost:
            head, tail = (
                self._mask.excerpt(kept, 0, half),
                self._mask.excerpt(kept, len(kept) - half, len(kept)),
            )
        else:
            kept = self._mask(kept)
            head, tail = kept[:half], kept[half:]
        # Masking makes a short secret longer.
        lost += max(len(head) - half, 0) + max(len(tail) - half, 0)
        gap = f"\n[... {lost:,} characters not kept ...]\n" if lost else ""
        return f"{head[:half]}{gap}{tail[-half:]}", lost
