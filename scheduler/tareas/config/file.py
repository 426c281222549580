"""Reads the config file as editors save it."""

import json
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from tareas.errors import ConfigError

SIZE_LIMIT = 32 * 1024 * 1024


def read_document(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            raw = file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise ConfigError([f"{path}: cannot be read: {error.strerror}."]) from None
    if len(raw) > SIZE_LIMIT:
        raise ConfigError([f"{path}: the file is larger than the limit of {SIZE_LIMIT // 1024**2} MiB."])
    try:
        # TOML starts with ASCII as JSON does, so the same test tells UTF-8, -16 and -32 and their marks.
        text = raw.decode(json.detect_encoding(raw))
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ConfigError([f"{path}, line {line}: not UTF-8 or UTF-16. Save the file as UTF-8."]) from None
    except (ValueError, RecursionError) as error:
        raise ConfigError([f"{path}: not valid TOML: {error}.{_culprit(text, error)}"]) from None


def _culprit(text: str, error: Exception) -> str:
    """Names a pasted quote or space, which looks right in an editor. The line itself may hold a secret."""
    if place := re.search(r"line (\d+), column (\d+)", str(error)):
        line, column = map(int, place.groups())
        char = text.replace("\r\n", "\n").split("\n")[line - 1][column - 1 : column]
        if not (char.isascii() and char.isprintable()):
            return f" The character there is U+{ord(char):04X} {unicodedata.name(char, '')}".rstrip() + "."
    return ""
