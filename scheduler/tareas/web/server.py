"""Runs the application."""

import asyncio
import logging
import os
import signal
import socket
from contextlib import closing

import uvicorn

from tareas.config import Settings
from tareas.config.live import LiveSettings
from tareas.errors import TareasError
from tareas.operations.config.state import config_state
from tareas.operations.context import Actor, Context
from tareas.operations.people.sessions import TOKEN_HOLDER
from tareas.service.logs import Event, set_up_logging
from tareas.web import connections
from tareas.web.app import create_app

log = logging.getLogger(__name__)


class WebServer(uvicorn.Server):
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._url = ctx, ctx.settings.web_url
        # No access log: the link that logs in holds the token.
        config = uvicorn.Config(
            create_app(ctx),
            log_config=None,
            access_log=False,
            server_header=False,
            # Its first event is what has the database migrated.
            lifespan="on",
            ws="none",
            http=connections.ImpatientProtocol,
            backlog=connections.ACCEPTED_AT_ONCE,
            timeout_graceful_shutdown=5,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # asyncio also took `backlog` for the length of the kernel's queue, which costs no open files.
        for listener in sockets or ():
            listener.listen(socket.SOMAXCONN)
        log.info("Web is ready at %s", self._url, extra={"event": Event.READY})

    async def on_tick(self, counter: int) -> bool:
        # Once a second. An idle server would otherwise miss a good file that a faulty one then replaces.
        if counter % 10 == 0:
            await asyncio.to_thread(config_state, self._ctx)
        return await super().on_tick(counter)


def serve(settings: Settings) -> None:
    """Returns after SIGINT or SIGTERM."""
    config = LiveSettings(settings, "web")
    connections.raise_file_limit()
    with listen(settings.web.host, settings.web.port) as listener, closing(connect(config)) as ctx:
        server = WebServer(ctx)
        # Only now, so that tokens made a moment ago are masked.
        set_up_logging(config, "web")
        # Once it has stopped, uvicorn raises the signal again for the handler that it found.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        server.run([listener])


def connect(config: Settings | LiveSettings) -> Context:
    return Context.connect(config, Actor(TOKEN_HOLDER, "web"))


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
