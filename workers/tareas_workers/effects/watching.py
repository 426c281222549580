"""`only_if_changed`: compares all that a precheck prints with what it printed at the last success."""

import hashlib
import zlib

from tareas.store.engine.database import Transaction
from tareas.store.runs import snapshots
from tareas.store.runs.runs import StoredRun
from tareas.store.runs.snapshots import Comparison
from tareas.store.tasks.tasks import StoredTask
from tareas.text.masking import Mask
from tareas_workers.effects.text_diff import diff
from tareas_workers.runs.attempt import Attempt

KEPT_BYTES = 64 * 2**20
_NOTHING = "nothing"
_TOO_DEEP = f"[The output is longer than {KEPT_BYTES // 2**20} MiB. A change past that cannot be shown.]\n"
_UNSEEN = "[Only a masked secret or the last line end has changed.]\n"


def saw_nothing(attempt: Attempt) -> None:
    """The precheck found nothing to do, so what it finds next is news, even if it was seen before."""

    def store(tx: Transaction, _: StoredTask, run: StoredRun) -> None:
        snapshots.put(tx, run, _NOTHING, b"", Comparison("changed"))
        snapshots.make_baseline(tx, run)

    attempt.write(store)


class Recording:
    """Collects one precheck's output: a hash of all of it, and the text up to a limit."""

    def __init__(self, attempt: Attempt, mask: Mask) -> None:
        self._attempt, self._mask = attempt, mask
        self._hash, self._kept, self._is_whole = hashlib.sha256(), bytearray(), True

    def add(self, chunk: bytes) -> None:
        self._hash.update(chunk)
        room = KEPT_BYTES - len(self._kept)
        self._kept += chunk[:room]
        self._is_whole &= len(chunk) <= room

    def store(self) -> None:
        """Store the snapshot.

        Call it before the precheck's step is closed, so that a resumed run always finds it.
        """
        attempt, digest = self._attempt, self._hash.hexdigest()
        baseline = attempt.read(lambda tx: snapshots.baseline(tx, attempt.run, digest))
        found, content = Comparison("unchanged"), b""
        if baseline is None or baseline.digest != digest:
            # A secret may have become known since the baseline was masked.
            old = (
                self._mask(zlib.decompress(baseline.content).decode())
                if baseline and baseline.content
                else ""
            )
            new = self._text()
            content = zlib.compress(new.encode(), 1)
            changes = diff(old, new) + ("" if self._is_whole else _TOO_DEEP)
            seen = baseline and baseline.content is not None and baseline.digest != _NOTHING
            found = Comparison("changed", changes or _UNSEEN) if seen else Comparison("first", changes)
        attempt.write(lambda tx, _, run: snapshots.put(tx, run, digest, content, found))

    def _text(self) -> str:
        # Bytes that are not UTF-8 stay apart, as \xe4 and \xe5, so that a change among them is shown.
        text = self._kept.decode(errors="backslashreplace")
        self._kept.clear()
        return self._mask.excerpt(text, 0, len(text) if self._is_whole else self._mask.unfinished_at(text))
