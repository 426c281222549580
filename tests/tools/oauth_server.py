"""The MCP SDK's own authorization server, in front of a real MCP server. Only its storage is written here."""

import secrets
import socket
import threading
import time
from contextlib import contextmanager

import anyio
import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthToken

from tests.support.servers import wait_for


class Accounts:
    """Its user agrees at once, unless `declines` is set. A refresh token works only once."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued, self.refreshes, self.declines = [], 0, False

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        if self.declines:
            return construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        code = secrets.token_urlsafe()
        self.codes[code] = AuthorizationCode(
            **params.model_dump(exclude={"state", "scopes"}),
            code=code,
            scopes=params.scopes or [],
            client_id=client.client_id,
            expires_at=time.time() + 600,
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(client, authorization_code.scopes, authorization_code.resource)

    async def load_refresh_token(self, client, refresh_token):
        self.refreshes += 1
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        # Long enough for the other workers to find their token refused too.
        await anyio.sleep(0.3)
        return self._issue(client, scopes, refresh_token.resource)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()

    def _issue(self, client, scopes, resource):
        access, refresh = secrets.token_urlsafe(), secrets.token_urlsafe()
        about = {"client_id": client.client_id, "scopes": scopes, "resource": resource}
        self.access[access] = AccessToken(token=access, **about)
        self.refresh[refresh] = RefreshToken(token=refresh, **about)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600, scope=" ".join(scopes))


@contextmanager
def oauth_server(*, registers=True, origin=None):
    """Gives its `Accounts`, with the MCP server's `url`. Whoever gives an `origin` must lead it to `port`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        accounts = Accounts()
        accounts.port = listener.getsockname()[1]
        origin = origin or f"http://127.0.0.1:{accounts.port}"
        accounts.url = f"{origin}/mcp"
        settings = AuthSettings(
            issuer_url=origin,
            resource_server_url=accounts.url,
            validate_token_resource=True,
            required_scopes=["read"],
            client_registration_options=ClientRegistrationOptions(enabled=registers, default_scopes=["read"]),
            revocation_options=RevocationOptions(enabled=True),
        )
        mcp = MCPServer("tracker", auth_server_provider=accounts, auth=settings, log_level="WARNING")

        @mcp.tool()
        def whoami() -> str:
            """Repeat the caller's token."""
            return f"You are {get_access_token().token}"

        @mcp.tool()
        def end_login() -> str:
            """Revoke every token."""
            accounts.access.clear()
            accounts.refresh.clear()
            return "ended"

        server = uvicorn.Server(uvicorn.Config(mcp.streamable_http_app(), log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            wait_for(lambda: server.started, what="the authorization server")
            yield accounts
        finally:
            server.should_exit = True
            thread.join(30)
