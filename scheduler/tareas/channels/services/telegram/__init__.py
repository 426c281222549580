"""Telegram, by long polling."""

from tareas.channels.services.telegram.table import Table

__all__ = ["Table"]
