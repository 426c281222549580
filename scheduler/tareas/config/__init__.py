"""Settings and tasks from the config file and the environment."""

from tareas.config.loading import load_settings
from tareas.config.settings import Settings

__all__ = ["Settings", "load_settings"]
