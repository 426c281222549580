"""The MCP servers that a task lists in `tools`. They are connected when first needed."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

from tareas.errors import TareasError
from tareas.operations.approvals.permits import Action
from tareas.operations.logins.login import Login, secrets_of
from tareas.records import Step, StepStatus
from tareas.task.fields import OPTIONAL_TOOLS
from tareas.text import clip, quoted, short
from tareas.text.masking import Mask
from tareas_workers.effects import gate
from tareas_workers.mcp_client import BusyError, Connection, ListedTool, LoginError, McpError, Server
from tareas_workers.mcp_client.schemas import Adapted, adapt, free_name
from tareas_workers.mcp_client.subschemas import UnusableSchemaError
from tareas_workers.model import Stopped, Tool
from tareas_workers.runs.attempt import Attempt, StepKey
from tareas_workers.runs.early_exits import failed
from tareas_workers.runs.retrying import try_later
from tareas_workers.terminal.output import Output

log = logging.getLogger(__name__)

RESULT_LIMIT = 16_384
INSTRUCTIONS_LIMIT = 4096
# OpenAI takes 128, and the built-in tools count too.
MOST_TOOLS = 120
_MOST_NAMES_SHOWN = 40
_CONNECT_SECS = 60


@dataclass(frozen=True, eq=False)
class _Offer:
    server: str
    connection: Connection
    real_name: str
    adapted: Adapted
    allowed: bool
    rank: int
    """Its place among its server's tools."""


class McpTools:
    def __init__(self, attempt: Attempt, mask: Mask) -> None:
        self._attempt, self._given_mask = attempt, mask
        self._logins: list[Login] = []
        self._masks = {frozenset[str](): mask}
        # Kept, so that a reload takes no server from a run under way.
        self._settings = attempt.ctx.settings
        # A configured server keeps its name against a built-in tool that came later.
        configured = self._settings.mcp
        self.names = [
            name for name in attempt.options.tools if name in configured or name not in OPTIONAL_TOOLS
        ]
        self._open = ExitStack()
        self._warnings: list[str] = []

    @property
    def _mask(self) -> Mask:
        """A login gets new tokens as the run goes on, and a server may repeat one."""
        tokens = frozenset(token for login in self._logins for token in login.secrets)
        if tokens not in self._masks:
            self._masks[tokens] = self._given_mask.plus(tokens)
        return self._masks[tokens]

    def close(self) -> None:
        self._open.close()

    def tools(self) -> list[Tool]:
        return [offer.adapted.tool for offer in self._offers.values()]

    def instructions(self) -> dict[str, str]:
        """What each server says about using its tools, by the server's name."""
        said = {offer.server: offer.connection.instructions.strip() for offer in self._offers.values()}
        return {server: clip(self._mask(text), INSTRUCTIONS_LIMIT) for server, text in said.items() if text}

    def warnings(self) -> list[str]:
        """Sentences about tools that were left out. There are none until the servers are connected."""
        return list(self._warnings)

    def may_offer(self, name: str) -> bool:
        """Judged by the name alone, which needs no connection."""
        return any(name.startswith(free_name(f"{server}_", set())[:32]) for server in self.names)

    def offers(self, name: str) -> bool:
        return self.may_offer(name) and name in self._offers

    def proposal(self, place: StepKey, name: str, arguments: dict[str, Any]) -> gate.Proposal:
        offer = self._offers[name]
        real = json.dumps(offer.adapted.real_arguments(arguments), ensure_ascii=False, sort_keys=True)
        action = Action("tool", f"{offer.server}.{offer.real_name} {real}", allowed_by_config=offer.allowed)
        return gate.Proposal(place, "tool", action)

    def call(
        self, place: StepKey, name: str, arguments: dict[str, Any], later: Sequence[gate.Proposal]
    ) -> Step:
        attempt, offer = self._attempt, self._offers[name]
        step = gate.admit(attempt, self.proposal(place, name, arguments), self._mask, later)
        arguments = offer.adapted.real_arguments(arguments)
        if step.status != "started":
            return step
        try:
            result = offer.connection.call(
                offer.real_name, arguments, timeout=max(0.001, attempt.seconds_left)
            )
        except LoginError as error:
            cause = self._mask(str(error))
            attempt.close(step, "done", cause, 1)
            raise failed(cause) from None
        except (McpError, Stopped) as error:
            status: StepStatus = "timeout" if attempt.seconds_left <= 0 else "interrupted"
            return attempt.close(step, status, self._mask(str(error)))
        output = Output(self._mask)
        output.add(result.text.encode(errors="replace"))
        shown, whole = output.texts()
        return attempt.close(step, "done", shown, 1 if result.failed else None, whole, images=result.images)

    @cached_property
    def _offers(self) -> dict[str, _Offer]:
        names: set[str] = set()
        servers = self.names
        offers = [offer for server in servers for offer in self._offers_of(server, names)]
        # By rank, so that a large server does not crowd out a small one.
        extra = sorted(offers, key=lambda offer: offer.rank)[MOST_TOOLS:]
        for server in servers:
            if left_out := [offer.real_name for offer in extra if offer.server == server]:
                self._warn(
                    f"A run takes {MOST_TOOLS} MCP tools, so these of {quoted(server)} were left out: "
                    f"{self._listed(left_out)}. Choose some with tools in [mcp.{server}]."
                )
        return {offer.adapted.tool.name: offer for offer in offers if offer not in extra}

    def _offers_of(self, server: str, names: set[str]) -> Iterator[_Offer]:
        connection, listed = self._connect(server)
        table = self._settings.mcp[server]
        has = [tool.name for tool in listed]
        if missing := [name for name in table.tools or () if name not in has]:
            self._warn(
                f"tools in [mcp.{server}] names {self._listed(missing)}, which the server lacks. "
                f"It has: {self._listed(has)}."
            )
        ranks = count()
        for tool in listed:
            # A tool that is left out still takes its name, so that names do not shift under a run that is
            # waiting.
            names.add(name := free_name(f"{server}_{tool.name}", names))
            if table.tools is not None and tool.name not in table.tools:
                continue
            try:
                adapted = adapt(name, self._mask(tool.description), tool.input_schema)
            except UnusableSchemaError as error:
                which = f"{self._listed([tool.name])} of MCP server {quoted(server)}"
                self._warn(f"The tool {which} was left out: its schema {error}.")
            else:
                yield _Offer(server, connection, tool.name, adapted, tool.name in table.allow, next(ranks))

    def _warn(self, warning: str) -> None:
        log.warning("Run %s: %s", short(self._attempt.run.id), warning)
        self._warnings.append(warning)

    def _listed(self, names: Sequence[str]) -> str:
        shown = ", ".join(quoted(self._mask(name)) for name in names[:_MOST_NAMES_SHOWN]) or "none"
        more = len(names) - _MOST_NAMES_SHOWN
        return f"{shown} and {more:,} more" if more > 0 else shown

    def _connect(self, name: str) -> tuple[Connection, list[ListedTool]]:
        attempt, settings = self._attempt, self._settings
        if name not in settings.mcp:
            raise failed(f"The task's tools name {quoted(name)}, but its worker has no [mcp.{name}] table.")
        try:
            table = settings.mcp_server(name)
        except TareasError as error:
            raise failed(str(error)) from None
        folder = settings.config_path.parent
        login = None
        if table.url and not table.has_authorization and attempt.read(lambda tx: secrets_of(tx, [name])):
            self._logins.append(login := Login(attempt.ctx, name))
        server = Server(name, table.command, table.args, table.env, table.url, table.headers, folder, login)
        timeout = max(0.001, min(_CONNECT_SECS, attempt.seconds_left))
        try:
            connection = self._open.enter_context(
                Connection(server, timeout=timeout, stop=attempt.lease.stopped)
            )
            return connection, connection.tools()
        except Stopped:
            attempt.before_a_step()
            raise
        except BusyError as error:
            # Connecting has no effect, so it is safe to repeat.
            raise try_later(
                attempt, f"{self._mask(str(error)).rstrip('.')}.", error.retry_after or 0
            ) from None
        except McpError as error:
            raise failed(self._mask(str(error))) from None
