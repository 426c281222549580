"""Text for people: safe to show, free of secrets, and in plain words."""

from tareas.text.display import clip, counted, quoted, short, visible

__all__ = ["clip", "counted", "quoted", "short", "visible"]
