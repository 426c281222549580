"""Runs the application."""

import logging
import os
import signal
import socket
from contextlib import closing

import uvicorn

from tareas.config import Settings
from tareas.errors import TareasError
from tareas.operations.context import Actor, Context
from tareas.operations.sessions import TOKEN_HOLDER
from tareas.service.logs import Event, set_up_logging
from tareas.web.app import create_app

log = logging.getLogger(__name__)


class WebServer(uvicorn.Server):
    def __init__(self, ctx: Context) -> None:
        self._url = ctx.settings.web_url
        # No access log: the link that logs in holds the token.
        config = uvicorn.Config(
            create_app(ctx),
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="on",
            ws="none",
            timeout_graceful_shutdown=5,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        log.info("Web is ready at %s", self._url, extra={"event": Event.READY})


def serve(settings: Settings) -> None:
    """Returns after SIGINT or SIGTERM."""
    with listen(settings.web.host, settings.web.port) as listener, closing(connect(settings)) as ctx:
        server = WebServer(ctx)
        # Only now, so that tokens made a moment ago are masked.
        set_up_logging(settings, "web")
        # Once it has stopped, uvicorn raises the signal again for the handler that it found.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        server.run([listener])


def connect(settings: Settings) -> Context:
    return Context.connect(settings, Actor(TOKEN_HOLDER, "web"))


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "Unknown host"
        raise TareasError(
            f"The web server cannot listen on {host}, port {port}: {cause}. "
            "Set TAREAS_WEB_PORT or TAREAS_WEB_HOST, or port or host under [web]."
        ) from None
    # Connections inherit this. asyncio sets it only on sockets that it made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
