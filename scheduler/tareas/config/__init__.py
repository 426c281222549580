"""Settings and tasks from the config file and the environment."""

from tareas.config.loading import complete_environment, load_settings
from tareas.config.settings import Settings

__all__ = ["Settings", "complete_environment", "load_settings"]
