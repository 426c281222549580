"""Refuses a database that can never work, before a process sets out to wait for it."""

from tareas.config import Settings
from tareas.store.engine.database import Database


def require_usable(settings: Settings) -> None:
    """Raises ConfigError for a malformed URL, or a SQLite that is too old. It does not connect."""
    Database(settings.database_url)
