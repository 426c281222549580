"""One server's login. It is in the database, so workers on every host share it and refresh it once."""

import asyncio
import json
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from tareas.operations.context import Context
from tareas.store.engine.database import Transaction
from tareas.store.people import server_logins

if TYPE_CHECKING:
    import httpx2
    from mcp.client.oauth import StoreKey, UserAuth

_SECRET_FIELDS = ("access_token", "refresh_token", "id_token", "client_secret", "registration_access_token")


class Login:
    """It is the SDK's `OAuthStore`. The SDK builds its lock for a refresh on `compare_and_set`."""

    def __init__(self, ctx: Context, server: str) -> None:
        self._ctx, self._server = ctx, server
        # Every token that has passed through here, to be masked.
        self.secrets: frozenset[str] = frozenset()

    def auth(self, url: str, http_client: "Callable[[], httpx2.AsyncClient] | None" = None) -> "UserAuth":
        """Its tokens belong to this name and this URL, so a changed URL is never sent them."""
        from mcp.client.oauth import OAuthApp

        return OAuthApp("Tareas", store=self, http_client_factory=http_client).auth(url, user_id=self._server)

    async def get(self, key: "StoreKey") -> str | None:
        def read() -> str | None:
            with self._ctx.db.read() as tx:
                return server_logins.get(tx, str(key))

        return self._noted(await asyncio.to_thread(read))

    async def compare_and_set(
        self, key: "StoreKey", expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        def write() -> bool:
            with self._ctx.db.write() as tx:
                return server_logins.swap(tx, self._server, str(key), expected, value, ttl)

        self._noted(value)
        return await asyncio.to_thread(write)

    def _noted(self, value: str | None) -> str | None:
        self.secrets = self.secrets.union(_secrets_in(json.loads(value or "null")))
        return value


def secrets_of(tx: Transaction, servers: list[str]) -> list[str]:
    """Empty if none of them has a login."""
    return [
        secret for value in server_logins.values_of(tx, servers) for secret in _secrets_in(json.loads(value))
    ]


def _secrets_in(value: object) -> Iterator[str]:
    for key, item in value.items() if isinstance(value, dict) else ():
        if key in _SECRET_FIELDS and isinstance(item, str):
            yield item
        yield from _secrets_in(item)
