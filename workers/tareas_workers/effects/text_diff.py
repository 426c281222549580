"""What changed between two texts, bounded in size, and quick even if they are huge or have no lines.

difflib takes minutes on those. So the texts are first cut apart at passages that both hold, with the
searches that `bytes` does in C, and difflib gets only the small parts that differ.

The texts are UTF-8, since one emoji makes a `str` take four bytes for every character. Each is
empty, or ends with a line end.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher
from io import BytesIO
from itertools import accumulate
from typing import NamedTuple

LIMIT = 500_000
_MOST_REMOVED, _MOST_ADDED = 20_000, LIMIT // 2
_SMALL = 1500
# A longer line is shown in part, with so much on each side of a change.
_LONGEST_LINE, _MARGIN = 400, 80
_PLACES_TO_TRY = (0.5, 0.37, 0.63, 0.25, 0.75, 0.1, 0.9, 0.0)
_PASSAGE_LENGTHS = (48, 400, 16)
_FIRST_BLOCK, _LARGEST_BLOCK = 256, 2**20


class _Region(NamedTuple):
    old_start: int
    old_end: int
    new_start: int
    new_end: int


def diff(old: bytes, new: bytes) -> str:
    """For each change, where it is in `new`, the line before it, and its lines marked with - and +."""
    told: list[str] = []
    room, line, counted_to, shown_to = LIMIT, 1, 0, 0
    for region in _changes(old, new):
        line, counted_to = line + new.count(b"\n", counted_to, region.new_start), region.new_start
        if room <= 0:
            told.append(f"[… more changes, from line {line} on, are left out …]\n")
            break
        before = new.rfind(b"\n", shown_to, max(region.new_start - 1, 0)) + 1 or shown_to
        has_context = _starts_line(new, region.new_start) and region.new_start - before <= _LONGEST_LINE
        told.append(
            f"@@ line {line} @@\n"
            + (_marked(" ", new, before, region.new_start, room) if has_context else "")
            + _marked("-", old, region.old_start, region.old_end, _MOST_REMOVED)
            + _marked("+", new, region.new_start, region.new_end, _MOST_ADDED)
        )
        room, shown_to = room - len(told[-1]), region.new_end
    return "".join(told)


def _marked(mark: str, text: bytes, start: int, end: int, limit: int) -> str:
    if start == end:
        return ""
    shown = ("" if _starts_line(text, start) else "…") + _clipped(text, start, end, max(limit, _SMALL))
    shown = shown[:-1] if _starts_line(text, end) else f"{shown}…"
    return mark + shown.replace("\n", f"\n{mark}") + "\n"


def _clipped(text: bytes, start: int, end: int, limit: int) -> str:
    def part(first: int, last: int) -> str:
        return text[character_at(text, first) : character_at(text, last)].decode()

    if end - start <= limit:
        return part(start, end)
    half = (limit - 40) // 2
    return f"{part(start, start + half)}\n[… {end - start - 2 * half} bytes cut …]\n{part(end - half, end)}"


def character_at(text: bytes, at: int) -> int:
    """Where the character begins that this byte is part of."""
    while 0 < at < len(text) and text[at] & 0xC0 == 0x80:
        at -= 1
    return at


def _starts_line(text: bytes, at: int) -> bool:
    return at == 0 or text.startswith(b"\n", at - 1)


def _changes(old: bytes, new: bytes) -> Iterator[_Region]:
    pending = [_Region(0, len(old), 0, len(new))]
    while pending:
        region = _trimmed(old, new, pending.pop())
        if region is None:
            continue
        smaller, larger = sorted((region.old_end - region.old_start, region.new_end - region.new_start))
        if larger <= _SMALL:
            yield from _by_lines(old, new, region)
        elif cut := _shared_passage(old, new, region) or (
            smaller > _SMALL // 2 and _middles(old, new, region)
        ):
            pending.append(region._replace(old_start=cut[0], new_start=cut[1]))
            pending.append(region._replace(old_end=cut[0], new_end=cut[1]))
        else:
            yield region


def _trimmed(old: bytes, new: bytes, region: _Region) -> _Region | None:
    """Without the lines that both sides begin and end with. None if they are the same."""
    old_start, old_end, new_start, new_end = region
    same = _agreeing(old, old_start, new, new_start, min(old_end - old_start, new_end - new_start), 1)
    if same == old_end - old_start == new_end - new_start:
        return None
    first = old_start + same
    line_end = old.rfind(b"\n", max(old_start, first - _LONGEST_LINE), first)
    same = line_end + 1 - old_start if line_end >= 0 else same - _MARGIN if same > _LONGEST_LINE else 0
    old_start, new_start = old_start + same, new_start + same

    same = _agreeing(old, old_end, new, new_end, min(old_end - old_start, new_end - new_start), -1)
    last = old_end - same
    if not (_starts_line(old, last) and _starts_line(new, new_end - same)):
        line_end = old.find(b"\n", last, min(old_end, last + _LONGEST_LINE))
        same = old_end - line_end - 1 if line_end >= 0 else max(same - _MARGIN, 0)
    return _Region(old_start, old_end - same, new_start, new_end - same)


def _agreeing(old: bytes, old_at: int, new: bytes, new_at: int, most: int, direction: int) -> int:
    """How many bytes are the same from these places on, forwards or backwards."""
    same, block, growing = 0, _FIRST_BLOCK, True
    while block := min(block, most - same):
        offset = same if direction > 0 else -same - block
        if old.startswith(new[new_at + offset : new_at + offset + block], old_at + offset):
            same += block
            block = min(2 * block, _LARGEST_BLOCK) if growing else block
        else:
            block, growing = block // 2, False
    return same


def _shared_passage(old: bytes, new: bytes, region: _Region) -> tuple[int, int] | None:
    """The positions of a passage that occurs exactly once in each text, where both can be split."""
    for length in _PASSAGE_LENGTHS:
        for share in _PLACES_TO_TRY:
            at = _place(old, region.old_start, region.old_end, share)
            passage = old[at : at + length]
            if at + length > region.old_end:
                continue
            found = _only_place(new, passage, region.new_start, region.new_end)
            if found is None or (at, found) == (region.old_start, region.new_start):
                continue
            if _starts_line(old, at) != _starts_line(new, found):
                continue
            if _only_place(old, passage, region.old_start, region.old_end) is not None:
                return at, found
    return None


def _only_place(text: bytes, passage: bytes, start: int, end: int) -> int | None:
    found = text.find(passage, start, end)
    return found if found >= 0 and text.find(passage, found + 1, end) < 0 else None


def _middles(old: bytes, new: bytes, region: _Region) -> tuple[int, int]:
    """Where to split texts that have no unique passage in common: near the middle of each."""
    at, near = (
        _place(old, region.old_start, region.old_end, 0.5),
        _place(new, region.new_start, region.new_end, 0.5),
    )
    found = new.find(old[at : at + _MARGIN], near, min(region.new_end, near + _SMALL))
    return at, max(found, near)


def _place(text: bytes, start: int, end: int, share: float) -> int:
    """The position at `share` of the range, moved back to the start of a line if one is near."""
    at = start + int((end - start) * share)
    return text.rfind(b"\n", max(start, at - _LONGEST_LINE), at) + 1 or max(character_at(text, at), start)


def _by_lines(old: bytes, new: bytes, region: _Region) -> Iterator[_Region]:
    sides = _lines(old[region.old_start : region.old_end]), _lines(new[region.new_start : region.new_end])
    old_at = [*accumulate(map(len, sides[0]), initial=region.old_start)]
    new_at = [*accumulate(map(len, sides[1]), initial=region.new_start)]
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, *sides).get_opcodes():
        if kind != "equal":
            yield _Region(old_at[old_start], old_at[old_end], new_at[new_start], new_at[new_end])


def _lines(text: bytes) -> list[bytes]:
    return BytesIO(text).readlines()
