"""The home folder, and the tokens kept in it."""

import os
import secrets
import tempfile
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
    return settings.web.token or _kept_secret(make_home(settings) / "token")


def agent_token(settings: Settings) -> str:
    return settings.web.agent_token or _kept_secret(make_home(settings) / "agent_token")


def _kept_secret(path: Path) -> str:
    if not path.exists():
        # Linking a finished file means that processes starting together all read the same whole token.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(24) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    make_private(path)
    if token := read_text(path).strip():
        return token
    raise UnavailableError(f"{path} is empty. Delete it, and a new token is made.")
