"""Reads what an agent writes, a line at a time and within a limit."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable

from tareas.text.sizes import format_size

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

# More than a model writes between two tool calls, with each token in a message of its own.
MOST_BYTES = 32 * 2**20
_LONGEST_LINE = 8 * 2**20


async def streams(connected: socket.socket) -> Streams:
    """On a copy of the socket, which the loop closes in its own time."""
    return await asyncio.open_connection(sock=connected.dup(), limit=_LONGEST_LINE)


class Allowance:
    """One count for all of an agent's streams. `on_flood` is told the cause, to follow its name."""

    def __init__(self, on_flood: Callable[[str], None]) -> None:
        self._on_flood, self._used = on_flood, 0

    def renew(self) -> None:
        self._used = 0

    async def lines(self, reader: asyncio.StreamReader) -> AsyncIterator[bytes]:
        try:
            while line := await reader.readline():
                # Each line counts for the work that it makes, however short it is.
                self._used += max(len(line), 256)
                if self._used > MOST_BYTES:
                    self._on_flood(f"flooded its output: over {format_size(MOST_BYTES)} with no tool call")
                    return
                yield line
                # Every run of the worker shares this loop.
                await asyncio.sleep(0)
        except ValueError:
            self._on_flood(f"flooded its output: a line of over {format_size(_LONGEST_LINE)}")
        except ConnectionError:
            return
