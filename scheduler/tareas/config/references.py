"""`${NAME}` in the config file: a variable of the process that reads it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

# `${env:NAME}` is how Cursor and VS Code write it. A second dollar sign keeps the rest as text.
_REFERENCE = re.compile(
    r"\$(?P<kept>\$)?\{(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^{}]*))?\}", re.ASCII
)


class UnsetError(Exception):
    """Its text follows the name of a table or channel."""


def is_in(value: object) -> bool:
    return any(_references(value))


def variables_for(value: object, environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that `value` names, of those that are set. Compose sets a missing one to nothing."""
    names = (found["name"] for found in _references(value))
    return {name: text for name in names if (text := environ.get(name, "").strip())}


def expand(value: Any, variables: Mapping[str, str]) -> Any:
    """A text, list or table with each reference replaced. A variable's value is never read for more."""
    needed = (found["name"] for found in _references(value) if found["default"] is None)
    if unset := [name for name in dict.fromkeys(needed) if name not in variables]:
        which = (
            f"variable {unset[0]}, which is"
            if len(unset) == 1
            else f"variables {', '.join(unset)}, which are"
        )
        raise UnsetError(f"needs the {which} not set in this process's environment.")

    def replacement(found: re.Match[str]) -> str:
        return found[0][1:] if found["kept"] else variables.get(found["name"], found["default"])

    def replaced(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: replaced(item) for key, item in part.items()}
        if isinstance(part, list | tuple):
            return type(part)(map(replaced, part))
        return _REFERENCE.sub(replacement, part) if isinstance(part, str) else part

    return replaced(value)


def _references(value: object) -> Iterator[re.Match[str]]:
    if isinstance(value, str):
        yield from (found for found in _REFERENCE.finditer(value) if not found["kept"])
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _references(item)
