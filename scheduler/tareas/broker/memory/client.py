"""One connection to the broker, and the commands that belong to a connection."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase

from tareas.broker.memory.keys import Keys
from tareas.broker.memory.protocol import CommandError, RedisValue, encode, read_command

# A subscriber that stopped reading is dropped past this, as Redis does, or its events would fill the memory.
MOST_UNREAD = 8 * 1024 * 1024


class Client:
    def __init__(
        self, keys: Keys, everyone: set["Client"], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._keys, self._everyone, self._reader, self._writer = keys, everyone, reader, writer
        self._patterns: set[bytes] = set()
        self._transaction: list[list[bytes]] | None = None
        self._commands: dict[bytes, Callable[..., RedisValue]] = {
            b"LPUSH": keys.lpush,
            b"RPUSH": keys.rpush,
            b"LPUSHX": keys.lpushx,
            b"RPOP": keys.rpop,
            b"LLEN": keys.llen,
            b"LINDEX": keys.lindex,
            b"SADD": keys.sadd,
            b"SREM": keys.srem,
            b"SMEMBERS": keys.smembers,
            b"EXISTS": keys.exists,
            b"DEL": keys.delete,
            b"PING": self._ping,
            b"PUBLISH": self._publish,
        }

    async def serve(self) -> None:
        self._everyone.add(self)
        try:
            while True:
                name, *arguments = await read_command(self._reader)
                self._writer.write(b"".join(map(encode, await self._replies(name.upper(), arguments))))
                await self._writer.drain()
        except ValueError as error:
            self._writer.write(encode(CommandError(f"Protocol error: {error}")))
        except (EOFError, OSError):
            pass
        finally:
            self._everyone.remove(self)
            self._writer.close()

    async def _replies(self, name: bytes, arguments: list[bytes]) -> list[RedisValue]:
        if self._transaction is not None:
            if name != b"EXEC":
                self._transaction.append([name, *arguments])
                return ["QUEUED"]
            queued, self._transaction = self._transaction, None
            return [[self._run(*command) for command in queued]]
        match name, arguments:
            case b"MULTI", []:
                self._transaction = []
                return ["OK"]
            case b"BRPOP", [*keys, timeout]:
                return [await self._wait_and_pop(keys, float(timeout))]
            case b"PSUBSCRIBE", patterns:
                return [self._subscribe(pattern) for pattern in patterns]
            case b"PUNSUBSCRIBE", patterns:
                return [self._unsubscribe(pattern) for pattern in patterns or list(self._patterns)]
        return [self._run(name, *arguments)]

    def _run(self, name: bytes, *arguments: bytes) -> RedisValue:
        if name not in self._commands:
            return CommandError(f"unknown command {repr(name[:40])[1:]}")
        try:
            return self._commands[name](*arguments)
        except (TypeError, ValueError):
            return CommandError(f"wrong arguments for {name.decode()}")

    async def _wait_and_pop(self, keys: list[bytes], timeout: float) -> RedisValue:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout or None):
                # A worker that died while it waited must not take a message with it.
                while not (self._reader.at_eof() or self._writer.is_closing()):
                    for key in keys:
                        if (message := self._keys.rpop(key)) is not None:
                            return [key, message]
                    await self._keys.pushed.wait()
        return None

    def _ping(self, echo: bytes = b"") -> RedisValue:
        return [b"pong", echo] if self._patterns else echo or "PONG"

    def _subscribe(self, pattern: bytes) -> RedisValue:
        self._patterns.add(pattern)
        return [b"psubscribe", pattern, len(self._patterns)]

    def _unsubscribe(self, pattern: bytes) -> RedisValue:
        self._patterns.discard(pattern)
        return [b"punsubscribe", pattern, len(self._patterns)]

    def _publish(self, channel: bytes, message: bytes) -> int:
        return sum(client._hear(channel, message) for client in self._everyone)

    def _hear(self, channel: bytes, message: bytes) -> int:
        if self._writer.is_closing():
            return 0
        matching = [pattern for pattern in self._patterns if fnmatchcase(channel, pattern)]
        for pattern in matching:
            self._writer.write(encode([b"pmessage", pattern, channel, message]))
        if matching and self._writer.transport.get_write_buffer_size() > MOST_UNREAD:
            self._writer.transport.abort()
        return len(matching)
