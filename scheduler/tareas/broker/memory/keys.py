"""The queues, and the sets in which Kombu keeps its routes. Each public method is Redis's command."""

import asyncio
from collections import deque


class Keys:
    def __init__(self) -> None:
        self._lists: dict[bytes, deque[bytes]] = {}
        self._sets: dict[bytes, set[bytes]] = {}
        self.pushed = asyncio.Event()

    def lpush(self, key: bytes, first: bytes, *more: bytes) -> int:
        self._growing(key).extendleft((first, *more))
        return self.llen(key)

    def rpush(self, key: bytes, first: bytes, *more: bytes) -> int:
        self._growing(key).extend((first, *more))
        return self.llen(key)

    def lpushx(self, key: bytes, first: bytes, *more: bytes) -> int:
        return self.lpush(key, first, *more) if key in self._lists else 0

    def rpop(self, key: bytes) -> bytes | None:
        if key not in self._lists:
            return None
        return (self._lists[key] if self.llen(key) > 1 else self._lists.pop(key)).pop()

    def llen(self, key: bytes) -> int:
        return len(self._lists.get(key, ()))

    def lindex(self, key: bytes, index: bytes) -> bytes | None:
        return self._lists[key][int(index)] if -self.llen(key) <= int(index) < self.llen(key) else None

    def sadd(self, key: bytes, member: bytes) -> int:
        new = member not in self._sets.setdefault(key, set())
        self._sets[key].add(member)
        return int(new)

    def srem(self, key: bytes, member: bytes) -> int:
        if member not in self._sets.get(key, ()):
            return 0
        self._sets[key].remove(member)
        if not self._sets[key]:
            del self._sets[key]
        return 1

    def smembers(self, key: bytes) -> list[bytes]:
        return list(self._sets.get(key, ()))

    def exists(self, *keys: bytes) -> int:
        return sum(key in self._lists or key in self._sets for key in keys)

    def delete(self, *keys: bytes) -> int:
        return sum(bool(self._lists.pop(key, None) or self._sets.pop(key, None)) for key in keys)

    def _growing(self, key: bytes) -> deque[bytes]:
        # Wake the clients that are blocked on a pop. They run after this command has added its message.
        self.pushed.set()
        self.pushed.clear()
        return self._lists.setdefault(key, deque())
