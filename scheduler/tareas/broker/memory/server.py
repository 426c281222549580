"""Serves the broker on a Unix socket, from a thread: one more process would cost ten megabytes."""

import asyncio
import socket
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from tareas.broker.memory.client import Client
from tareas.broker.memory.keys import Keys


class MemoryBroker:
    def __init__(self, path: Path) -> None:
        """Clients may connect as soon as this returns."""
        self._listener = socket.create_server(str(path), family=socket.AF_UNIX)
        self._closed: Future[None] = Future()
        self._keys = Keys()
        self._clients: set[Client] = set()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve()], name="broker", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set_result(None)
        self._thread.join()

    async def _serve(self) -> None:
        server = await asyncio.start_unix_server(self._accept, sock=self._listener)
        await asyncio.wrap_future(self._closed)
        server.close()

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # asyncio would print a traceback for each client that is still there at the end.
        with suppress(asyncio.CancelledError):
            await Client(self._keys, self._clients, reader, writer).serve()
