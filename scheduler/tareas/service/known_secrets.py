"""The secrets that a process was given, in its environment or its config."""

import os

from tareas.config import Settings
from tareas.text.files import read_text
from tareas.text.masking import Mask, secrets_in, secrets_in_headers


def mask_for(settings: Settings) -> Mask:
    secrets = [
        *secrets_in(os.environ),
        *(url for url in settings.channels.values() if isinstance(url, str)),
        *(secret for table in settings.two_way_channels.values() for secret in table.secrets()),
        settings.database.url,
        settings.redis.url,
        settings.scheduler.heartbeat_url,
        settings.web.token,
        settings.web.agent_token,
    ]
    for server in settings.mcp.values():
        secrets += [*secrets_in(server.env), *secrets_in_headers(server.headers)]
    for name in ("token", "agent_token"):
        if os.access(settings.home / name, os.R_OK):
            secrets.append(read_text(settings.home / name).strip())
    return Mask(secret for secret in secrets if secret)
