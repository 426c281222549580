"""The door for people at a terminal, and for their scripts."""

from tareas.cli.app import main

__all__ = ["main"]
