"""The command of a crontab line."""

import re
from collections.abc import Iterator

from tareas.importing.shell_words import fed, word

_UNTIL_PERCENT = re.compile(r"(?:[^\\%]++|\\.?)*+")


def split(text: str) -> tuple[str, str]:
    """What the shell gets as its command, and as its standard input."""
    found = _UNTIL_PERCENT.match(text)
    assert found
    # Debian's cron also halves a doubled backslash, but only in the command.
    command = re.sub(r"\\([\\%])", r"\1", found[0])
    given = re.sub(r"(?<!\\)%", "\n", text[found.end() + 1 :]).replace("\\%", "%")
    return command, given and given.removesuffix("\n") + "\n"


def for_bash(text: str, shell: str, bash_env: str | None) -> str:
    """The job gets its own shell, so neither bash's syntax nor `pipefail` applies to it."""
    command, given = split(text)
    lead = "" if bash_env is None else f"BASH_ENV={word(bash_env)} "
    return fed(f"{lead}{word(shell)} -c {word(command)}", given)


def losses(text: str) -> Iterator[str]:
    command, given = split(text)
    if given and re.search(r"""\+["']?[^\s"']{0,40}$""", command):
        yield r"as under cron, the command ends at its first %. For a date's format write \%."
    if re.search(r"\s&(\s|$)|[^&\s]&$", command) and "setsid" not in command:
        yield "its run lasts as long as what it puts in the background. Start a server with `setsid -f`."
