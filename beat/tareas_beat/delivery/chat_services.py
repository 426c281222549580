"""The clients of the channels, each opened when it is first needed."""

import threading
from collections.abc import Collection

from tareas.channels.apprise.sending import OneWayChannel
from tareas.channels.chat.interface import ChannelTable, Service


class ChatServices:
    def __init__(self) -> None:
        self._open: dict[ChannelTable, Service] = {}
        self._one_way: dict[str, OneWayChannel] = {}
        self._lock = threading.Lock()

    def of(self, table: ChannelTable) -> Service:
        with self._lock:
            if table not in self._open:
                self._open[table] = table.open()
            return self._open[table]

    def one_way(self, url: str) -> OneWayChannel:
        with self._lock:
            return self._one_way.setdefault(url, OneWayChannel(url))

    def keep_only(self, channels: Collection[object]) -> None:
        with self._lock:
            self._open = {table: service for table, service in self._open.items() if table in channels}
            self._one_way = {url: channel for url, channel in self._one_way.items() if url in channels}
