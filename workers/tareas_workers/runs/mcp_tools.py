"""The MCP servers that a task lists in `tools`. They are connected when first needed."""

import json
import re
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

from tareas.records import Step, StepStatus
from tareas.text import clip, quoted
from tareas.text.masking import Mask
from tareas_workers.mcp_client import Connection, McpError, Server
from tareas_workers.model import Stopped, Tool
from tareas_workers.runs import gate
from tareas_workers.runs.attempt import Attempt, Place
from tareas_workers.runs.early_exits import failed

RESULT_LIMIT = 16_384
_CONNECT_SECS = 60


@dataclass(frozen=True)
class _Offer:
    server: str
    connection: Connection
    tool: Tool
    allowed: bool


class McpTools:
    def __init__(self, attempt: Attempt, mask: Mask, taken: set[str]) -> None:
        self._attempt, self._mask, self._taken = attempt, mask, taken
        self._open = ExitStack()

    def close(self) -> None:
        self._open.close()

    def tools(self) -> list[Tool]:
        offers = self._offers.items()
        return [replace(o.tool, name=name, description=self._mask(o.tool.description)) for name, o in offers]

    def offers(self, name: str) -> bool:
        return name in self._offers

    def call(self, place: Place, name: str, arguments: dict[str, Any]) -> Step:
        attempt, offer = self._attempt, self._offers[name]
        text = f"{offer.server}.{offer.tool.name} {json.dumps(arguments, ensure_ascii=False, sort_keys=True)}"
        step = gate.admit(
            attempt, gate.Proposal(place, "tool", text, allowed_by_config=offer.allowed), self._mask
        )
        if step.status != "started":
            return step
        try:
            result = offer.connection.call(
                offer.tool.name, arguments, timeout=max(0.001, attempt.seconds_left)
            )
        except (McpError, Stopped) as error:
            status: StepStatus = "timeout" if attempt.seconds_left <= 0 else "interrupted"
            return attempt.close(step, status, self._mask(str(error)))
        return attempt.close(
            step, "done", clip(self._mask(result.text), RESULT_LIMIT), 1 if result.failed else None
        )

    @cached_property
    def _offers(self) -> dict[str, _Offer]:
        offers: dict[str, _Offer] = {}
        for server in self._attempt.options.tools:
            if server != "scheduler":
                for offer in self._connect(server):
                    offers[_model_name(offer, self._taken | offers.keys())] = offer
        return offers

    def _connect(self, name: str) -> list[_Offer]:
        attempt, settings = self._attempt, self._attempt.ctx.settings
        table = settings.mcp.get(name)
        if table is None:
            raise failed(f"The task's tools name {quoted(name)}, but its worker has no [mcp.{name}] table.")
        folder = settings.config_path.parent
        server = Server(name, table.command, table.args, table.env, table.url, table.headers, folder)
        timeout = max(0.001, min(_CONNECT_SECS, attempt.seconds_left))
        try:
            connection = self._open.enter_context(
                Connection(server, timeout=timeout, stop=attempt.lease.stopped)
            )
            return [_Offer(name, connection, tool, tool.name in table.allow) for tool in connection.tools()]
        except Stopped:
            attempt.before_a_step()
            raise
        except McpError as error:
            raise failed(str(error)) from None


def _model_name(offer: _Offer, taken: set[str]) -> str:
    """Providers take up to 64 plain characters, and no name twice."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{offer.server}_{offer.tool.name}")[:60]
    return next(free for n in count(1) if (free := name if n == 1 else f"{name}_{n}") not in taken)
