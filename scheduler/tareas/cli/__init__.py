"""The command line, for people and their scripts."""

from tareas.cli.app import main

__all__ = ["main"]
