"""`keys.env` in the home: variables for every process, however it was started."""

import os
import re
from collections.abc import Mapping
from io import StringIO
from pathlib import Path

from tareas.errors import ConfigError, InputError
from tareas.text.files import read_text
from tareas.text.private_files import make_private, write_new

NAME = "keys.env"
_SIZE_LIMIT = 1024 * 1024
# Linux starts no program that has a variable of more than 128 KiB.
_LONGEST_VALUE = 32_000
_HEADING = "# Variables for every Tareas process, as NAME=value. Restart Tareas after a change.\n"


def read(home: Path) -> dict[str, str]:
    if not os.path.isfile(path := home / NAME):  # noqa: PTH113
        return {}
    # `dotenv_values` would skip a line that it cannot read.
    from dotenv.parser import parse_stream

    make_private(path)
    try:
        text = read_text(path, _SIZE_LIMIT)
    except InputError as error:
        raise ConfigError([str(error)]) from None
    values, faults = {}, []
    for name, value, (written, line), is_unreadable in parse_stream(StringIO(text)):
        if name is None and not is_unreadable:
            continue
        if fault := _fault_in(name or "", value):
            blank_lines = written[: len(written) - len(written.lstrip())].count("\n")
            faults.append(f"{path}, line {line + blank_lines}: {fault}")
        elif name and value:
            values[name] = value
    if faults:
        raise ConfigError(faults[:10])
    return values


def _fault_in(name: str, value: str | None) -> str | None:
    """It repeats nothing of the line, which may be a key."""
    if value is None or "\0" in value or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        return "expected NAME=value."
    if len(value) > _LONGEST_VALUE:
        return f"the value is longer than the limit of {_LONGEST_VALUE:,} characters."
    if name == "TAREAS_HOME":
        return "TAREAS_HOME says where this file is, so it cannot be set here."
    return None


def unset_in(environ: Mapping[str, str], home: Path) -> dict[str, str]:
    """The environment wins. Compose and systemd pass an unset variable as an empty one."""
    return {name: value for name, value in read(home).items() if not environ.get(name, "").strip()}


def add(home: Path, values: Mapping[str, str]) -> list[str]:
    """Appends those that the file lacks, and returns their names."""
    path, present = home / NAME, read(home)
    new = {name: value for name, value in values.items() if name not in present}
    if new:
        old = read_text(path) if path.exists() else _HEADING
        lines = [old.rstrip("\n"), *(f"{name}={_quoted(value)}" for name, value in new.items())]
        # Written whole, since the old file may be in another encoding.
        draft = path.resolve().with_name(f".{NAME}.{os.getpid()}")
        write_new(draft, "\n".join(lines) + "\n")
        draft.replace(path.resolve())
    return [*new]


def _quoted(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
