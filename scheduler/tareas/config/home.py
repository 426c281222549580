"""The home folder, and the tokens and the host's id that are kept in it."""

import os
import re
import secrets
import socket
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tareas.config.settings import Settings
from tareas.errors import UnavailableError
from tareas.text.files import read_text
from tareas.text.private_files import make_private


def make_home(settings: Settings) -> Path:
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UnavailableError(
            f"Cannot use {settings.home} as the home: {error.strerror}. Set TAREAS_HOME to a writable folder."
        ) from None
    return settings.home


def person_token(settings: Settings) -> str:
    return settings.web.token or _kept(settings, "token", _new_token)


def agent_token(settings: Settings) -> str:
    return settings.web.agent_token or _kept(settings, "agent_token", _new_token)


def host_id(settings: Settings) -> str:
    """Names the home, and so the files in it. A home that was wiped gets a new one."""
    found = _kept(settings, "host-id", lambda: f"{socket.gethostname()[:50]}-{secrets.token_hex(4)}")
    return re.sub(r"[^A-Za-z0-9.-]", "_", found[:100])


def _new_token() -> str:
    return secrets.token_urlsafe(24)


def _kept(settings: Settings, name: str, new: Callable[[], str]) -> str:
    if not (path := settings.home / name).exists():
        make_home(settings)
        # Linking a finished file means that processes starting together all read the same whole value.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(new() + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    make_private(path)
    if value := read_text(path).strip():
        return value
    raise UnavailableError(f"{path} is empty. Delete it, and a new one is made.")
