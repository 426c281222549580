"""Keeps a config file that holds a secret from the machine's other users."""

from tareas.config.settings import Settings
from tareas.config.tasks import entries_by_name
from tareas.task.variables import likely_secrets, read_table
from tareas.text.masking import hide_password
from tareas.text.private_files import make_private


def protect(settings: Settings) -> str | None:
    """Returns what to tell its owner, if the file cannot be closed from here."""
    if not _holds_a_secret(settings) or make_private(settings.config_path):
        return None
    return f"Every user can read the secrets in {settings.config_path}. Give it to this user, with mode 600."


def _holds_a_secret(settings: Settings) -> bool:
    urls = filter(None, [settings.database.url, settings.redis.url])
    # These may have come from the environment.
    values = [settings.web.token, settings.web.agent_token, *(u for u in urls if hide_password(u) != u)]
    tables = (entry.get("variables") for entry in entries_by_name(settings).values())
    return bool(
        settings.channels
        or settings.scheduler.heartbeat_url
        or any(server.env or server.headers or server.url for server in settings.mcp.values())
        or any(agent.env for agent in settings.acp.values())
        or any(value and value in settings.config_text for value in values)
        or any(likely_secrets(_variables_in(table)) for table in tables if table)
    )


def _variables_in(table: object) -> dict[str, str]:
    try:
        return read_table(table)
    except ValueError:
        return {}
