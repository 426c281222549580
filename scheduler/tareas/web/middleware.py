"""What holds for every request, to the API, MCP or the pages."""

import logging

from anyio import to_thread
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tareas.errors import UnavailableError
from tareas.operations.context import Context
from tareas.text import quoted
from tareas.web.access import NO_DATABASE
from tareas.web.api.failures import BODY_LIMIT, TOO_LARGE, failure
from tareas.web.hosts import host_of, own_hosts
from tareas.web.pages.refusals import database_down, too_large
from tareas.web.pages.visit import Visit

log = logging.getLogger(__name__)

SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer, browsers would send the pages' own forms with "Origin: null".
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_API_ROOTS = ("api", "mcp", "webhooks", "healthz", "metrics", "openapi.json")


def is_for_api(scope: Scope) -> bool:
    """Programs get every error as JSON, and people as a page."""
    return scope.get("path", "").removeprefix("/").partition("/")[0] in _API_ROOTS


class Guard:
    """Turns away foreign host names and large bodies, and adds the security headers."""

    def __init__(self, app: ASGIApp, ctx: Context) -> None:
        self._app, self._ctx, self._hosts = app, ctx, own_hosts(ctx.settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(SECURITY_HEADERS)
                if not scope["path"].startswith("/static/"):
                    headers.setdefault("Cache-Control", "no-store")
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # Probes come by whatever address a container was given.
        if host_of(f"//{host}") not in self._hosts and scope["path"] != "/healthz":
            way_out = "To be reached by that name, set TAREAS_PUBLIC_URL or [web] public_url."
            cause = f"This server does not answer to {quoted(host)}. {way_out}"
            return (
                failure(400, cause) if is_for_api(scope) else _stranger(self._ctx, scope).failure(400, cause)
            )
        if int(headers.get("content-length", 0)) > BODY_LIMIT:
            return failure(413, TOO_LARGE) if is_for_api(scope) else too_large(_stranger(self._ctx, scope))
        return None


class Migration:
    """Brings the database up to date at the start, or with the first request after it has come back."""

    def __init__(self, app: ASGIApp, ctx: Context) -> None:
        self._app, self._ctx = app, ctx
        self._done = False
        self._last_fault = ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._done and not scope.get("path", "").startswith("/static/"):
            await to_thread.run_sync(self._attempt)
            if not self._done and scope["type"] == "http" and scope["path"] not in ("/healthz", "/login"):
                refusal = (
                    failure(503, NO_DATABASE)
                    if is_for_api(scope)
                    else database_down(_stranger(self._ctx, scope), NO_DATABASE)
                )
                return await refusal(scope, receive, send)
        return await self._app(scope, receive, send)

    def _attempt(self) -> None:
        try:
            self._ctx.migrate()
        except UnavailableError as error:
            if str(error) != self._last_fault:
                log.warning("%s", error)
            self._last_fault = str(error)
        else:
            self._done = True


def _stranger(ctx: Context, scope: Scope) -> Visit:
    """A visitor who is not logged in, whose pages can be shown without the database."""
    return Visit(Request(scope), ctx, {}, None)
