"""Text for people: safe to show, free of secrets, and in plain words."""

from tareas.text.display import clip, counted, quoted, visible

__all__ = ["clip", "counted", "quoted", "visible"]
