"""Version 2 of Redis's wire format."""

from asyncio import StreamReader
from collections.abc import Sequence

_LONGEST_WORD = 16 * 1024 * 1024
_MOST_WORDS = 1024 * 1024


class CommandError(Exception):
    """It is sent to the client, as the reply."""


# A `str` is a status, such as OK.
RedisValue = bytes | str | int | CommandError | Sequence["RedisValue"] | None


async def read_command(reader: StreamReader) -> list[bytes]:
    """Raises EOFError at the end, also in the middle of a command, and ValueError for anything else."""
    words = []
    for _ in range(await _read_size(reader, b"*", _MOST_WORDS)):
        size = await _read_size(reader, b"$", _LONGEST_WORD)
        words.append((await reader.readexactly(size + 2))[:-2])
    if not words:
        raise ValueError("an empty command")
    return words


async def _read_size(reader: StreamReader, mark: bytes, limit: int) -> int:
    line = await reader.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    if not line.startswith(mark) or not 0 <= (size := int(line[1:])) <= limit:
        raise ValueError(f"expected {mark.decode()} and a size of at most {limit}")
    return size


def encode(reply: RedisValue) -> bytes:
    if reply is None:
        return b"$-1\r\n"
    if isinstance(reply, bytes):
        return b"$%d\r\n%b\r\n" % (len(reply), reply)
    if isinstance(reply, str):
        return f"+{reply}\r\n".encode()
    if isinstance(reply, int):
        return b":%d\r\n" % reply
    if isinstance(reply, CommandError):
        return f"-ERR {reply}\r\n".encode()
    return b"*%d\r\n%b" % (len(reply), b"".join(map(encode, reply)))
