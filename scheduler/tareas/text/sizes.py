"""Sizes in bytes, as people write and read them. Each unit is 1024 of the last, however it is spelled."""

import re
from fractions import Fraction

from tareas.text import counted, quoted

_UNITS = {"T": 1024**4, "G": 1024**3, "M": 1024**2, "K": 1024, "B": 1}
_SIZE = re.compile(r"(\d{1,20}(?:\.(\d{1,20}))?) ?(B|[KMGT](?:I?B|I)?)?", re.ASCII | re.IGNORECASE)


def parse_size(text: str) -> int:
    """Raise ValueError for anything that is not a size, or that could be read as two."""
    match = _SIZE.fullmatch(" ".join(text.split()))
    if match is None:
        cause = "a comma can mark thousands or decimals" if "," in text else "it is not a number and a unit"
        raise _refusal(text, cause)
    number, decimals, unit = match.groups()
    if unit is None:
        raise _refusal(text, "it has no unit")
    if decimals and len(decimals) == 3 and not number.startswith("0"):
        raise _refusal(text, "a point before three digits can mark thousands or decimals")
    size = Fraction(number) * _UNITS[unit[0].upper()]
    if size < 1:
        raise _refusal(text, "it is less than one byte")
    return round(size)


def format_size(size: int) -> str:
    """In the largest unit that loses nothing, so `parse_size` gives `size` back."""
    for letter, unit in _UNITS.items():
        number = f"{size / unit:.2f}".rstrip("0").rstrip(".")
        if size >= unit > 1 and round(Fraction(number) * unit) == size:
            return f"{number}{letter}B"
    return f"{size}B"


def file_size(size: int) -> str:
    """Rounded, for reading."""
    if size < 1024:
        return counted(size, "byte")
    return f"{size / 1024:.0f} KB" if size < 1000 * 1024 else f"{size / 1024**2:.1f} MB"


def _refusal(text: str, cause: str) -> ValueError:
    return ValueError(f'cannot read the size {quoted(text)}: {cause}. Write it like "512MB" or "1.5GB"')
