"""Masks a secret in a server's answer, as it streams by. The length stays, so the framing holds."""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

from tareas.text.masking import HIDDEN

_HIDDEN = HIDDEN.encode()
# A shorter piece of base64 would turn up in downloads by chance.
_SHORTEST_ENCODED = 8


class Echoes:
    """For one answer."""

    def __init__(self, values: Iterable[str]) -> None:
        # The longest first, since one can lie inside another.
        self._spellings = sorted({each for value in values for each in _spellings(value)}, key=len)[::-1]
        self._held = b""

    def masked(self, data: bytes) -> bytes:
        for spelling in self._spellings:
            if spelling in data:
                mark = _HIDDEN if len(spelling) >= len(_HIDDEN) else b""
                data = data.replace(spelling, mark.ljust(len(spelling), b"."))
        return data

    def more(self, chunk: bytes | bytearray) -> bytes:
        """As much of the body as can no longer be the beginning of a secret.

        What is held back does not depend on the secret's text, or the delay would give that away.
        No secret spans lines, so a stream of events is not held up.
        """
        data = self.masked(self._held + chunk)
        doubtful = max(len(data) - len(self._spellings[0]) + 1, 0)
        end = max(doubtful, data.rfind(b"\n", doubtful) + 1)
        self._held = data[end:]
        return data[:end]

    def rest(self) -> bytes:
        return self._held


def _spellings(value: str) -> Iterator[bytes]:
    escaped = json.dumps(value)[1:-1]
    written = value, quote(value), quote(value, safe=""), quote_plus(value), escaped
    yield from (text.encode() for text in (*written, escaped.replace("/", "\\/")))
    # In base64 it reads in one of three ways, by its place. The ends depend on its neighbours.
    for offset, shared in enumerate((0, 2, 3)):
        placed = bytes(offset) + value.encode()
        if len(encoded := b64encode(placed)[shared : len(placed) * 4 // 3]) >= _SHORTEST_ENCODED:
            yield encoded
