"""A worker's notice to stop, in memory that the children of a prefork pool share."""

import mmap
import struct

from tareas_workers.terminal import clock

_DEADLINE = struct.Struct("d")


class Drain:
    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _DEADLINE.size)

    def begin(self, grace_secs: float) -> None:
        deadline = clock() + grace_secs
        _DEADLINE.pack_into(self._memory, 0, min(deadline, self._deadline or deadline))

    @property
    def begun(self) -> bool:
        return bool(self._deadline)

    @property
    def grace_is_over(self) -> bool:
        return self.begun and clock() >= self._deadline

    @property
    def _deadline(self) -> float:
        return float(_DEADLINE.unpack_from(self._memory)[0])
