"""Slack: the Web API to send, and Socket Mode to receive."""

from tareas.channels.services.slack.table import Table

__all__ = ["Table"]
