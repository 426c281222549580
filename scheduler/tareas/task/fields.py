"""The kinds of value that task options and settings share, each with its check."""

import re
from collections.abc import Sized
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from tareas.rules.rule import MOST_RULES, read_rule
from tareas.schedules import format_duration, parse_duration, zone_named
from tareas.task import hosts, requests
from tareas.task.engines import engine_of
from tareas.task.options import Kind, trimmed
from tareas.text import quoted
from tareas.text.numbers import DoubtfulNumber, refuse_two_readings
from tareas.text.sizes import parse_size

# What `tools` can name besides MCP servers.
OPTIONAL_TOOLS = ("scheduler", "fetch", "ask", "attach", "edit", "search")
_LONGEST_DURATION = timedelta(days=3650)
_MOST_NAMES = 100
_NAMES = Kind("NAME,...", separator=",")


def checked_text(value: str) -> str:
    if "\x00" in value:
        raise ValueError("holds a NUL character.")
    if re.search("[\ud800-\udfff]", value):
        raise ValueError("holds bytes that are not text.")
    if not value.strip():
        raise ValueError("is empty.")
    return value


def _duration(value: object) -> str:
    value = trimmed(value) if isinstance(value, str) else value
    if isinstance(value, timedelta):
        length = value
    elif value in (0, "0") and value is not False:
        length = timedelta(0)
    elif isinstance(value, str) and not value.strip().isdigit():
        length = parse_duration(value)
        # "1.125s" is how such a length is stored.
        if "." in value and value != format_duration(length):
            refuse_two_readings(value)
    else:
        raise ValueError(f'expected a duration with its unit, such as "90s" or "2h", got {quoted(value)}.')
    if not timedelta(0) <= length <= _LONGEST_DURATION:
        raise ValueError(f"expected a duration between 0s and 3650d, got {quoted(value)}.")
    # "26h" would otherwise come back as "1d2h".
    return (
        value
        if isinstance(value, str) and re.fullmatch(r"[1-9][0-9]*[smhd]", value)
        else format_duration(length)
    )


def _not_zero(value: str) -> str:
    if not parse_duration(value):
        raise ValueError("must be longer than 0s.")
    return value


def plain_number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, got {str(value).lower()}.")
    if isinstance(value, DoubtfulNumber):
        refuse_two_readings(f"{value:.3f}")
    if isinstance(value, str):
        value = trimmed(value)
        refuse_two_readings(value)
    return value


def _price(value: object) -> object:
    # Price lists pad their decimals, and no price is in the thousands.
    return value if isinstance(value, float) else plain_number(value)


def _model(value: str) -> str:
    value = value.strip()
    if engine_of(value).calls_model and not re.fullmatch(r"[\w/-]{1,50}:[!-~]{1,200}", value):
        raise ValueError(
            f'expected "provider:name", such as "ollama:qwen3", or "script", got {quoted(value)}.'
        )
    return value


def _label(value: str) -> str:
    value = trimmed(value)
    if "://" in value:
        raise ValueError("expected a name from the config file, not a URL.")
    if not re.fullmatch(r"\w[\w.-]{0,63}", value):
        raise ValueError(
            f"expected up to 64 letters, digits, dots, dashes or underscores, got {quoted(value)}."
        )
    return value


def _variable(value: str) -> str:
    value = trimmed(value)
    # The rejected text is not repeated: it is likely NAME=secret.
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,199}", value):
        raise ValueError("expected names of variables, such as GITHUB_TOKEN. Set their values on the worker.")
    return value


def _listed(value: object) -> object:
    if isinstance(value, dict):
        raise ValueError('expected a list of names, such as ["a", "b"], got a table.')
    if isinstance(value, str):
        value = [name.strip() for name in value.split(",") if name.strip()]
    # Before its items are read, so that a huge list is refused at once.
    if isinstance(value, Sized) and len(value) > _MOST_NAMES:
        raise ValueError(f"lists {len(value):,} names; the limit is {_MOST_NAMES}.")
    return value


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(names)))


def _in_order(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(names) > 10:
        raise ValueError(f"lists {len(names)} models; the limit is 10.")
    if other := next((name for name in names if not engine_of(name).calls_model), None):
        raise ValueError(f"{quoted(other)} cannot take over from a model.")
    return tuple(dict.fromkeys(names))


def _folder(value: str) -> str:
    if not value.startswith(("/", "~")) or len(value) > 4096:
        raise ValueError(f"expected an absolute path, got {quoted(value)}.")
    return value


def is_path(skill: str) -> bool:
    """Otherwise it is a name."""
    return "/" in skill or skill.startswith((".", "~"))


def _skill(value: str) -> str:
    value = trimmed(value)
    if "," in value:
        raise ValueError(f"expected one skill in each entry, with no comma, got {quoted(value)}.")
    return _folder(value.removesuffix("/SKILL.md")) if is_path(value) else _label(value)


def _lines(value: object) -> object:
    """Checked for length first, so that a huge list is refused before its items are read."""
    if isinstance(value, str):
        value = [line for line in value.replace("\r\n", "\n").split("\n") if line.strip()]
    if isinstance(value, Sized) and len(value) > MOST_RULES:
        raise ValueError(f"lists {len(value):,} entries; the limit is {MOST_RULES}.")
    return [str(v) if isinstance(v, Path) else v for v in value] if isinstance(value, list | tuple) else value


def _host_lines(value: object) -> object:
    return _lines(re.sub(r"[,\s]+", "\n", value) if isinstance(value, str) else value)


def _once_each(entries: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(entries))


def _memory(value: object) -> str:
    text = str(value).strip()
    if parse_size(text) < 16 * 1024**2:
        raise ValueError(f'expected at least "16MB", which a shell needs, got {quoted(value)}.')
    return text


def _disk(value: object) -> str:
    text = str(value).strip()
    if parse_size(text) < 1024**2:
        raise ValueError(f'expected at least "1MB", got {quoted(value)}.')
    return text


Text = Annotated[str, AfterValidator(checked_text)]
Duration = Annotated[str, BeforeValidator(_duration), Kind("DURATION", example='A duration, such as "30m".')]
Period = Annotated[Duration, AfterValidator(_not_zero)]
Count = Annotated[int, Field(ge=1, le=10**12), BeforeValidator(plain_number), Kind("N")]
Amount = Annotated[
    float, Field(gt=0, le=10**9, allow_inf_nan=False), BeforeValidator(plain_number), Kind("DOLLARS")
]
Price = Annotated[float, Field(ge=0, le=10**6, allow_inf_nan=False), BeforeValidator(_price)]
Zone = Annotated[str, AfterValidator(lambda name: zone_named(name).key), Kind("ZONE")]
ModelName = Annotated[str, AfterValidator(_model)]
ModelNames = Annotated[tuple[ModelName, ...], BeforeValidator(_listed), AfterValidator(_in_order), _NAMES]
Label = Annotated[str, AfterValidator(_label)]
Folder = Annotated[Text, AfterValidator(_folder), Kind("FOLDER")]
Labels = Annotated[tuple[Label, ...], BeforeValidator(_listed), AfterValidator(_distinct), _NAMES]
Variable = Annotated[str, AfterValidator(_variable)]
Variables = Annotated[tuple[Variable, ...], BeforeValidator(_listed), AfterValidator(_distinct), _NAMES]
Rules = Annotated[
    tuple[Annotated[str, AfterValidator(lambda text: read_rule(text).text)], ...],
    BeforeValidator(_lines),
    AfterValidator(_once_each),
    Kind("RULE", long=True, separator="\n", example='Rules such as "git status" or "git show <hash>".'),
]
Hosts = Annotated[
    tuple[Annotated[str, AfterValidator(hosts.entry)], ...],
    BeforeValidator(_host_lines),
    AfterValidator(_once_each),
    Kind("HOST,...", separator=",", example='Such as "example.com" or "*.example.com".'),
]
Requests = Annotated[
    tuple[Annotated[Text, AfterValidator(requests.entry)], ...],
    BeforeValidator(_lines),
    AfterValidator(_once_each),
    Kind("REQUEST", long=True, separator="\n"),
]
Paths = Annotated[
    tuple[Annotated[Text, AfterValidator(lambda path: _folder(path.strip()))], ...],
    BeforeValidator(_lines),
    AfterValidator(_once_each),
    Kind("PATH", long=True, separator="\n"),
]
Skills = Annotated[
    tuple[Annotated[Text, AfterValidator(_skill)], ...],
    BeforeValidator(_listed),
    AfterValidator(_once_each),
    Kind("SKILL,...", separator=","),
]
Disk = Annotated[str, BeforeValidator(_disk), Kind("SIZE")]
Memory = Annotated[str, BeforeValidator(_memory), Kind("SIZE")]
