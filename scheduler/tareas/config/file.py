"""Reads the config file as editors save it."""

import json
import tomllib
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
        return tomllib.loads(raw.decode(json.detect_encoding(raw)))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ConfigError([f"{path}, line {line}: not UTF-8 or UTF-16. Save the file as UTF-8."]) from None
    except (ValueError, RecursionError) as error:
        raise ConfigError([f"{path}: not valid TOML: {error}."]) from None
