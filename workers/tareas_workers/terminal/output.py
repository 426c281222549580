"""A command's output, bounded while it is read."""

import codecs

from tareas.text.masking import Mask

KEPT_AT_EACH_END = 8 * 1024


class Output:
    """Keeps the head and the tail of a stream of bytes, as text that any database can store."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        # The margin lets the mask recognise a secret that the cut goes through.
        self._room = KEPT_AT_EACH_END + mask.longest
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._head = ""
        self._tail = ""
        self._length = 0

    def add(self, chunk: bytes, *, final: bool = False) -> None:
        text = self._decoder.decode(chunk, final).replace("\0", "\N{REPLACEMENT CHARACTER}")
        self._length += len(text)
        free = self._room - len(self._head)
        self._head += text[:free]
        self._tail = (self._tail + text[free:])[-self._room :]

    def text(self) -> str:
        self.add(b"", final=True)
        kept = self._head + self._tail
        cut = self._length - 2 * KEPT_AT_EACH_END
        if cut <= 0:
            return self._mask(kept)
        head = self._mask.excerpt(kept, 0, KEPT_AT_EACH_END)
        tail = self._mask.excerpt(kept, len(kept) - KEPT_AT_EACH_END, len(kept))
        return f"{head}\n[... {cut:,} characters cut ...]\n{tail}"
