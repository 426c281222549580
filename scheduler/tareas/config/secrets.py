"""The secrets that tasks can use without holding them: reading a value, and checking a task against them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tareas.config import key_file
from tareas.config.settings import Settings
from tareas.errors import InputError
from tareas.task import hosts, requests
from tareas.task.definition import Options
from tareas.text import quoted
from tareas.text.files import read_text
from tareas.text.masking import SHORTEST_SECRET
from tareas.text.validation_messages import did_you_mean

# Servers refuse a longer header.
_LONGEST_VALUE = 16_000


def file_of(settings: Settings, name: str) -> Path | None:
    file = settings.secrets[name].file
    return settings.config_path.parent / os.path.expanduser(file) if file else None  # noqa: PTH111


def files(settings: Settings) -> list[Path]:
    """The key file is among them, since it may be a link that leads out of the home."""
    named = [file for name in settings.secrets if (file := file_of(settings, name))]
    return [*named, settings.home / key_file.NAME]


def value_of(settings: Settings, name: str) -> str:
    """Raises an InputError whose text follows the secret's name."""
    if name not in settings.secrets:
        raise InputError(f"is not in {settings.config_path}.")
    if file := file_of(settings, name):
        # Opening a pipe would wait for ever.
        if not os.path.isfile(file):  # noqa: PTH113
            raise InputError(f"is kept in {file}, and there is no such file.")
        try:
            value = read_text(file).strip()
        except InputError as error:
            raise InputError(f"is kept in {error}") from None
    elif (value := os.environ.get(name, "").strip()) == "":
        raise InputError(f"has no value. Set the variable {name} there, or give [secrets.{name}] a file.")
    if not (SHORTEST_SECRET <= len(value) <= _LONGEST_VALUE and value.isprintable()):
        size = f"{SHORTEST_SECRET} to {_LONGEST_VALUE:,} characters"
        raise InputError(f"cannot go in a header. It must be one line of {size}.")
    return value


def known_values(settings: Settings) -> Iterator[str]:
    """Those that this process can read. Only a worker needs to have any."""
    for name in settings.secrets:
        with suppress(InputError):
            yield value_of(settings, name)


def unknown(settings: Settings, options: Options) -> Iterator[str]:
    for name in options.secrets:
        if name not in settings.secrets:
            hint = did_you_mean(name, settings.secrets)
            hint = hint or f" Add [secrets.{name}] to the config file, with the hosts that may be sent it."
            yield f"secrets: no secret is named {quoted(name)}.{hint}"


def faults(settings: Settings, options: Options) -> Iterator[tuple[str, str]]:
    """The option and the fault, where a secret could be read or could never be used."""
    if not options.secrets:
        if options.requests:
            yield "requests", "requests limits nothing without secrets. Set secrets, or remove requests."
        return
    if not options.sandbox:
        yield "secrets", "secrets needs sandbox, or a command could read the real value. Set sandbox."
    elif name := next((n for n in options.secrets if n in options.env or n in options.variables), None):
        other = "env" if name in options.env else "variables"
        yield "secrets", f"{name} is in both secrets and {other}, which commands can read. Remove it there."
    elif all(name in settings.secrets and settings.secrets[name].hosts for name in options.secrets):
        yield from _unreachable({name: settings.secrets[name].hosts for name in options.secrets}, options)


def _unreachable(hosts_of: dict[str, tuple[str, ...]], options: Options) -> Iterator[tuple[str, str]]:
    for name, own in hosts_of.items():
        if not any(hosts.overlap(host, options.hosts) for host in own):
            cause = f"{name} is for {', '.join(own)}, which the task cannot reach."
            yield "secrets", f"secrets: {cause} Add {'it' if len(own) == 1 else 'one of them'} to hosts."
    theirs = [*dict.fromkeys(host for own in hosts_of.values() for host in own)]
    for entry in options.requests:
        if not hosts.overlap(host := requests.pattern(entry).host, theirs):
            cause = f"{quoted(entry)} limits nothing, since the task's secrets are for {', '.join(theirs)}."
            yield "requests", f"requests: {cause}"
        elif not hosts.overlap(host, options.hosts):
            yield "requests", f"requests: the task cannot reach {host}, for {quoted(entry)}. Add it to hosts."
