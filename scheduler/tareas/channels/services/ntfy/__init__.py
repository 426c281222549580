"""ntfy. A button posts its data to a second topic, which Tareas streams.

Everyone who can read the topic sees what a button holds, so no button holds the access token.
"""

from tareas.channels.services.ntfy.service import Ntfy
from tareas.channels.services.ntfy.table import NtfyTable


class Table(NtfyTable):
    def open(self) -> Ntfy:
        return Ntfy(self)
