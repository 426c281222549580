"""The clients of the two-way channels, each opened when it is first needed."""

import threading

from tareas.chat.interface import ChannelTable, Service


class ChatServices:
    def __init__(self) -> None:
        self._open: dict[ChannelTable, Service] = {}
        self._lock = threading.Lock()

    def of(self, table: ChannelTable) -> Service:
        with self._lock:
            if table not in self._open:
                self._open[table] = table.open()
            return self._open[table]
