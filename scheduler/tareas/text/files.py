"""Reads a text file as editors save it."""

import json
import sys
from contextlib import nullcontext
from io import BytesIO
from pathlib import Path

from tareas.errors import InputError

SIZE_LIMIT = 32 * 1024 * 1024


def read_bytes(path: Path | None, limit: int, too_large: str) -> bytes:
    """None is standard input."""
    try:
        with path.open("rb") if path else nullcontext(sys.stdin.buffer if sys.stdin else BytesIO()) as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise file_error(path, f"cannot be read: {error.strerror}.") from None
    if len(raw) > limit:
        raise file_error(path, too_large)
    return raw


def read_text(path: Path | None, limit: int = SIZE_LIMIT) -> str:
    raw = read_bytes(path, limit, f"the file is larger than the limit of {limit // 1024**2} MiB.")
    try:
        return decoded(raw)
    except ValueError:
        raise file_error(path, "not UTF-8 or UTF-16. Save the file as UTF-8.") from None


def decoded(raw: bytes) -> str:
    """A Windows line end becomes a line feed. Raises ValueError, with a sentence."""
    try:
        return raw.decode(json.detect_encoding(raw)).replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise ValueError("It is not UTF-8 or UTF-16. Save it as UTF-8.") from None


def file_error(path: Path | None, cause: str) -> InputError:
    return InputError(f"{path or 'standard input'}: {cause}")
