"""Moves a secret that a crontab line assigns out of its command, which is shown, and into a variable."""

import re

from tareas.task.variables import likely_secrets

_PIECES = re.compile(
    r"""
    (?<![^\s;&|(])(?P<name>[A-Za-z_][A-Za-z0-9_]{0,150})=
        (?P<value>'[^'\\%]*+' | "[^"\\%$`]*+" | [^\s'"\\%$`~;&|()<>]++)(?=[\s;&|)]|$)
    # No variable would be read in quotes, or in the input that follows a %.
    | '[^']*+'? | "(?:[^"\\]|\\.)*+"? | \\. | %.*
    """,
    re.VERBOSE,
)


def taken_out(text: str, variables: dict[str, str]) -> tuple[str, dict[str, str]]:
    """`PGPASSWORD=x pg_dump` becomes `PGPASSWORD="$JOB_PGPASSWORD" pg_dump`, which does the same."""
    variables = dict(variables)

    def moved(found: re.Match[str]) -> str:
        if not found["name"]:
            return found[0]
        name, value = f"JOB_{found['name']}", found["value"]
        value = value[1:-1] if value[0] in "'\"" else value
        if likely_secrets({name: value}) and variables.setdefault(name, value) == value:
            return f'{found["name"]}="${name}"'
        return found[0]

    return _PIECES.sub(moved, text), variables
