"""The secrets that a process was given, in its environment or its config."""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress

from tareas.config import Settings, key_file, references
from tareas.config.live import LiveSettings
from tareas.config.loading import VARIABLES
from tareas.config.secrets import known_values
from tareas.errors import TareasError
from tareas.task.definition import Options
from tareas.task.variables import secret_values
from tareas.text.files import read_text
from tareas.text.masking import Mask, secrets_in, secrets_in_headers, secrets_named


def mask_for(config: Settings | LiveSettings) -> Mask:
    return _GrowingMask(config) if isinstance(config, LiveSettings) else Mask(_secrets_of(config))


def secrets_of_task(options: Options) -> list[str]:
    return [*secrets_named(options.env, os.environ), *secret_values(options.variables)]


class _GrowingMask(Mask):
    """Learns the secrets of each new file. It keeps the old ones, which a run under way may still use."""

    def __init__(self, config: LiveSettings, more: Iterable[str] = ()) -> None:
        self._config, self._learnt = config, config.last_read
        self._learning = threading.RLock()
        super().__init__([*more, *_secrets_of(config.in_force), *_secrets_of(self._learnt)])

    def plus(self, more: Iterable[str]) -> Mask:
        return _GrowingMask(self._config, self._secrets.union(more))

    def excerpt(self, text: str, start: int, end: int) -> str:
        if self._config.last_read is not self._learnt:
            with self._learning:
                latest = self._config.last_read
                super().__init__(self._secrets.union(_secrets_of(latest)))
                self._learnt = latest
        return super().excerpt(text, start, end)


def _in_key_file(settings: Settings) -> list[str]:
    try:
        keys = key_file.read(settings.home)
    except TareasError:
        # It was spoilt after this process read it into its environment.
        return []
    # Errors name the addresses of servers, and Tareas's own settings. A password in one is still masked.
    names = [n for n in keys if n not in VARIABLES and not n.upper().endswith(("_BASE_URL", "_PROXY"))]
    return [*secrets_in(keys), *secrets_named(names, keys)]


def _secrets_of(settings: Settings) -> list[str]:
    secrets = [
        *secrets_in(os.environ),
        *known_values(settings),
        *_in_key_file(settings),
        *(url for url in settings.channels.values() if isinstance(url, str)),
        *(secret for table in settings.two_way_channels.values() for secret in table.secrets()),
        settings.database.url,
        settings.redis.url,
        settings.scheduler.heartbeat_url,
        settings.web.token,
        settings.web.agent_token,
    ]
    # A private chat's id is also its person's, which the bot tells them.
    chats = {table.own_chat for table in settings.two_way_channels.values()}
    secrets += set(secrets_named(settings.variables, settings.variables)) - chats
    for name, server in settings.mcp.items():
        with suppress(TareasError):
            server = settings.mcp_server(name)
        found = [*secrets_in(server.env), *secrets_in_headers(server.headers)]
        secrets += [secret for secret in found if not references.is_in(secret)]
    for agent in settings.acp.values():
        secrets += [secret for secret in secrets_in(agent.env) if not references.is_in(secret)]
    for name in ("token", "agent_token"):
        if os.access(settings.home / name, os.R_OK):
            secrets.append(read_text(settings.home / name).strip())
    return [secret for secret in secrets if secret]
