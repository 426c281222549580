"""The option `variables`: plain values for a task's commands."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NoReturn

from pydantic import AfterValidator, BeforeValidator, GetCoreSchemaHandler
from pydantic_core import CoreSchema

from tareas.errors import InputError
from tareas.task.options import Kind, trimmed
from tareas.text import quoted
from tareas.text.masking import HIDDEN, may_be_secret, secrets_in
from tareas.text.secret_shapes import masked_by_shape

MOST_VARIABLES = 100
SIZE_LIMIT = 32 * 1024

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,199}")
# Reserved names. Tareas uses them to recognise a call from inside a run, and a command's processes.
_OURS = re.compile(r"TAREAS_.*|_tareas_.*|COMMAND_TAG")
_PASSWORD_NAME = re.compile(r"PASSW(OR)?D$", re.IGNORECASE)
_SECRET_NAME = re.compile(
    r"PASSW|SECRET|TOKEN_|(?:(?<!BY)PASS|PASSCODE|(?<=.)(?<!OLD)PWD|(?:^|_)(?:PW|PAT|AUTH|COOKIE|WEBHOOK))$",
    re.IGNORECASE,
)
# As in a connection string, a query, an option or a header.
_HOLDS_A_SECRET = re.compile(
    r"(?:password|pwd|token|secret|api_?key)=[^\s&;$]{4}|\b(?:Bearer|Basic) [\w+/=.-]{16}", re.IGNORECASE
)


class FrozenTable(dict[str, str]):
    """Options are hashed, and shared between the tasks that have the same ones."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenTable, (dict(self),)

    @classmethod
    def __get_pydantic_core_schema__(cls, _: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        return handler(dict[str, str])

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("A task's variables are changed with edit().")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse


def fault_in(name: str, value: str) -> str | None:
    """No value is repeated, since it may be a secret."""
    if not _NAME.fullmatch(name):
        return f"expected a name of letters, digits and underscores, got {quoted(name.partition('=')[0])}."
    if _OURS.fullmatch(name):
        return f"{name} is for Tareas to set. Choose another name."
    if re.search("[\n\r\x00\ud800-\udfff]", value):
        return f"the value of {name} must be one line of text."
    return None


def likely_secrets(variables: Mapping[str, str]) -> list[str]:
    """Their names."""
    # `secrets_in` knows a name such as API_KEY by its ending.
    return [
        name
        for name, value in variables.items()
        if (value and _PASSWORD_NAME.search(name))
        or (_SECRET_NAME.search(name) and may_be_secret(name, value))
        or secrets_in({f"_{name}": value})
        or masked_by_shape(value) != value
        or _HOLDS_A_SECRET.search(value)
    ]


def secret_values(variables: Mapping[str, str]) -> list[str]:
    return [variables[name] for name in likely_secrets(variables)]


def masked(variables: Mapping[str, str]) -> FrozenTable:
    """As they may be shown to anyone."""
    return FrozenTable({**variables, **dict.fromkeys(likely_secrets(variables), HIDDEN)})


def masked_lines(assignments: Sequence[str]) -> tuple[str, ...]:
    table = {name: value for name, _, value in (line.partition("=") for line in assignments)}
    return tuple(f"{name}={value}" for name, value in masked(table).items())


def unmasked(given: Mapping[str, str], stored: Mapping[str, str]) -> FrozenTable:
    """A mask that is sent back as it was shown stands for the stored value."""
    kept = {name: stored[name] for name, value in given.items() if value == HIDDEN and name in stored}
    for name, value in given.items():
        if HIDDEN in value and name not in kept:
            raise InputError(
                f"variables: {name} holds {HIDDEN}, which only hides a value. Type the real one."
            )
    return FrozenTable({**given, **kept})


def warnings_about(variables: Mapping[str, str], env: Sequence[str]) -> Iterator[str]:
    for name in likely_secrets(variables):
        yield (
            f"variables: {name} looks like a secret, so it is masked wherever it is shown. "
            "To keep it out of the database and backups too, set it on the worker and name it in env."
        )
    for name in env:
        if name in variables:
            yield f"{name} is in both env and variables. Commands get the value in variables."


def read_table(given: object) -> dict[str, str]:
    if isinstance(given, str):
        given = [line for line in given.replace("\r\n", "\n").split("\n") if line.strip()]
    if not isinstance(given, Mapping | list | tuple):
        raise ValueError('expected a table, such as { REGION = "eu" }, or lines of NAME=value.')
    if len(given) > MOST_VARIABLES:
        raise ValueError(f"has {len(given):,} names; the limit is {MOST_VARIABLES}.")
    table: dict[str, str] = {}
    for key, value in given.items() if isinstance(given, Mapping) else map(_assignment, given):
        name = trimmed(str(key))
        if not isinstance(value, str | int):
            raise ValueError(f"the value of {quoted(name)} must be text. Put it in quotes.")
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if fault := fault_in(name, text):
            raise ValueError(fault)
        if table.setdefault(name, text) != text:
            raise ValueError(f"{name} is given two values.")
    if (size := sum(len(f"{name}={text}".encode()) for name, text in table.items())) > SIZE_LIMIT:
        raise ValueError(f"has {size:,} bytes; the limit is {SIZE_LIMIT // 1024} KiB.")
    return dict(sorted(table.items()))


def _assignment(line: object) -> tuple[str, str]:
    name, equals, value = str(line).partition("=")
    if not equals:
        raise ValueError(
            "expected NAME=value, one to a line. To pass on a worker's variable, name it in env."
        )
    # In "A = b" the spaces are layout. In "A= b" the space is the value's.
    return name, value.lstrip() if name != name.rstrip() else value


Table = Annotated[
    dict[str, str],
    BeforeValidator(read_table),
    AfterValidator(lambda table: FrozenTable(table)),
    Kind("NAME=VALUE", long=True, separator="\n"),
]
