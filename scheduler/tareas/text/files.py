"""Reads a text file as editors save it."""

import json
import sys
from contextlib import nullcontext
from io import BytesIO
from pathlib import Path

from tareas.errors import InputError

SIZE_LIMIT = 32 * 1024 * 1024


def read_text(path: Path | None) -> str:
    """None is standard input. A Windows line end becomes a line feed."""
    source = path or "standard input"
    try:
        with path.open("rb") if path else nullcontext(sys.stdin.buffer if sys.stdin else BytesIO()) as file:
            raw = file.read(SIZE_LIMIT + 1)
        if len(raw) > SIZE_LIMIT:
            raise InputError(f"{source}: the file is larger than the limit of {SIZE_LIMIT // 1024**2} MiB.")
        return raw.decode(json.detect_encoding(raw)).replace("\r\n", "\n")
    except OSError as error:
        raise InputError(f"{source}: cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{source}: not UTF-8 or UTF-16. Save the file as UTF-8.") from None
