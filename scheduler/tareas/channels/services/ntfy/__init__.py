"""ntfy. A button posts its data to a second topic, which Tareas streams.

Everyone who can read the topic sees what a button holds, so no button holds the access token.
"""

from tareas.channels.services.ntfy.table import Table

__all__ = ["Table"]
