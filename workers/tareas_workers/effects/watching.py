"""`only_if_changed`: compares all that a precheck prints with what it printed at the last success."""

import codecs
import hashlib
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from io import BytesIO
from itertools import accumulate
from tempfile import SpooledTemporaryFile

from tareas.fair_lock import FairLock
from tareas.store.engine.database import Transaction
from tareas.store.runs import snapshots
from tareas.store.runs.runs import StoredRun
from tareas.store.runs.snapshots import Comparison
from tareas.store.tasks.tasks import StoredTask
from tareas.text.masking import Mask
from tareas_workers.effects.text_diff import character_at, diff
from tareas_workers.runs.attempt import Attempt
from tareas_workers.runs.early_exits import failed
from tareas_workers.terminal import clock

KEPT_BYTES = 64 * 2**20
# A comparison takes several times its output in memory, so larger ones wait on disk and take turns.
_SMALL_BYTES = 2**20
_PIECE_BYTES = 2**16
# Unpacked, it can be a thousand times as large.
_PACKED_PIECE_BYTES = 2**11
_large_turn = FairLock()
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
        self._attempt, self._mask, self._home = attempt, mask, attempt.ctx.settings.home
        self._hash, self._size = hashlib.sha256(), 0
        # The file has no name, so even a crash leaves none of the unmasked text behind.
        self._kept = SpooledTemporaryFile(_SMALL_BYTES, dir=str(self._home))  # noqa: SIM115
        self._fault: OSError | None = None

    def add(self, chunk: bytes) -> None:
        self._hash.update(chunk)
        room, self._size = KEPT_BYTES - self._size, self._size + len(chunk)
        if room > 0 and not self._fault:
            try:
                self._kept.write(chunk[:room])
                self._kept.flush()
            except OSError as error:
                self._fault = error

    def close(self) -> None:
        # Closing repeats a write that failed.
        with suppress(OSError):
            self._kept.close()

    def store(self) -> None:
        """Store the snapshot.

        Call it before the precheck's step is closed, so that a resumed run always finds it.
        """
        if self._fault:
            raise failed(f"The precheck's output could not be kept in {self._home}: {self._fault.strerror}.")
        with ExitStack() as held:
            if self._size > _SMALL_BYTES:
                self._await_turn(held)
            digest = self._hash.hexdigest()
            content, found = self._compared(digest, held)
            self._attempt.write(lambda tx, _, run: snapshots.put(tx, run, digest, content, found))

    def _await_turn(self, held: ExitStack) -> None:
        asked_at = clock()
        held.enter_context(_large_turn)
        self._attempt.excuse(clock() - asked_at)

    def _compared(self, digest: str, held: ExitStack) -> tuple[bytes, Comparison]:
        baseline = self._attempt.read(lambda tx: snapshots.baseline(tx, self._attempt.run, digest))
        if baseline and baseline.digest == digest:
            return b"", Comparison("unchanged")
        stored = baseline.content if baseline and baseline.digest != _NOTHING else None
        seen, stored = stored is not None, stored or b""
        # An output that has shrunk is still compared with a large one.
        sizes = accumulate(map(len, _unpacked(stored)))
        if self._size <= _SMALL_BYTES and any(size > _SMALL_BYTES for size in sizes):
            self._await_turn(held)
        # A secret may have become known since the baseline was masked.
        old, _ = self._text(_unpacked(stored), cut_short=False)
        del baseline, stored
        self._kept.seek(0)
        printed = iter(partial(self._kept.read, _PIECE_BYTES), b"")
        new, is_whole = self._text(printed, cut_short=self._size > KEPT_BYTES)
        changes = diff(old, new) + ("" if is_whole else _TOO_DEEP)
        del old
        found = Comparison("changed", changes or _UNSEEN) if seen else Comparison("first", changes)
        return zlib.compress(new, 1), found

    def _text(self, chunks: Iterable[bytes], *, cut_short: bool) -> tuple[bytes, bool]:
        """Masked, in UTF-8 and with a last line end, and whether that is all of it."""
        text, is_whole, last = BytesIO(), not cut_short, b"\n"
        # Bytes that are not UTF-8 stay apart, as \xe4 and \xe5, so that a change among them is shown.
        pieces = codecs.iterdecode(chunks, "utf-8", "backslashreplace")
        for piece in map(str.encode, self._mask.in_pieces(pieces, cut_short=cut_short)):
            room = KEPT_BYTES - text.tell()
            text.write(fitting := piece[: character_at(piece, room)])
            last = fitting[-1:] or last
            if len(piece) > room:
                is_whole = False
                break
        text.write(b"" if last == b"\n" else b"\n")
        return text.getvalue(), is_whole


def _unpacked(stored: bytes) -> Iterator[bytes]:
    unpacking = zlib.decompressobj()
    for at in range(0, len(stored), _PACKED_PIECE_BYTES):
        yield unpacking.decompress(stored[at : at + _PACKED_PIECE_BYTES])
