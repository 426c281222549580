"""The conversation with one running agent. All of this runs on the worker's event loop."""

import asyncio
import base64
import json
import re
from collections import deque
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from tareas.config.acp_profiles import SERVER, TOOL_SERVER
from tareas.config.outside_agents import OutsideAgent
from tareas.text import clip, quoted
from tareas.version import VERSION
from tareas_workers.engines.acp import account, tool_server
from tareas_workers.engines.acp.lines import Allowance, Streams, streams
from tareas_workers.engines.acp.meter import Meter
from tareas_workers.engines.acp.tool_server import OpenCall
from tareas_workers.engines.acp.wall import Walled
from tareas_workers.model import Image, Tool

Json = dict[str, Any]
_KEPT_ERROR_LINES = 8
_OURS = re.compile(rf"\W*(mcp\W*_*)?{SERVER}[\W_]|\w+ \({SERVER}\b", re.IGNORECASE)


class AgentFault(Exception):
    """Its text follows the agent's name."""


class AgentGone(Exception):
    """It has closed its output."""


@dataclass(frozen=True)
class Stop:
    """The end of a prompt's turn, with the protocol's reason for it."""

    reason: str


class _Transport:
    """The SDK's own would read a line of any length."""

    def __init__(self, stdin: Streams, stdout: Streams, allowance: Allowance) -> None:
        (_, self._writer), (reader, self._output) = stdin, stdout
        self._lines = allowance.lines(reader)

    async def send(self, message: Json) -> None:
        self._writer.write(json.dumps(message).encode() + b"\n")
        await self._writer.drain()

    async def receive(self) -> Json | None:
        async for line in self._lines:
            with suppress(ValueError, RecursionError):
                if isinstance(message := json.loads(line), dict):
                    return message
        return None

    async def close(self) -> None:
        self._writer.transport.abort()
        self._output.transport.abort()


class Link:
    def __init__(self, meter: Meter, most_own_calls: int) -> None:
        self.meter, self._own_calls_left = meter, most_own_calls
        self.session = ""
        self.errors = deque[str](maxlen=_KEPT_ERROR_LINES)
        self.errors_ended = asyncio.Event()
        self._allowance = Allowance(self._fail)
        self._fault: AgentFault | None = None
        self._events = asyncio.Queue[OpenCall | asyncio.Task[Json]]()
        self._tasks: list[asyncio.Task[Any]] = []
        self._connection: Connection | None = None
        self._turn: asyncio.Task[Json] | None = None
        self._open: OpenCall | None = None
        # What it has said since its last tool call began, and before that.
        self._said: list[str] = []
        self._said_before: list[str] = []
        self._titles: dict[str, str] = {}
        self._tool_names: set[str] = set()
        self._can_load = self._takes_images = False
        self._was_sent_again = self._turn_failed = False

    async def open(self, walled: Walled, tools: Sequence[Tool]) -> None:
        self._tool_names = {tool.name for tool in tools}
        self._start(self._keep_errors(*await streams(walled.stderr)))
        if walled.tools:
            self._start(tool_server.serve(walled.tools, tools, self._allowance, self._called))
        transport = _Transport(await streams(walled.stdin), await streams(walled.stdout), self._allowance)
        self._connection = Connection(self._handle, transport)
        hello = {"protocolVersion": PROTOCOL_VERSION, "clientInfo": {"name": SERVER, "version": VERSION}}
        match answer := await self._request("initialize", hello | {"clientCapabilities": {}}):
            case {"protocolVersion": version} if version != PROTOCOL_VERSION:
                raise AgentFault(
                    f"speaks version {version} of the protocol, and Tareas speaks {PROTOCOL_VERSION}"
                )
            case {"agentCapabilities": {"loadSession": True}}:
                self._can_load = True
        match answer:
            case {"agentCapabilities": {"promptCapabilities": {"image": True}}}:
                self._takes_images = True

    async def begin(self, earlier: str, folder: Path, agent: OutsideAgent) -> bool:
        """Loads the `earlier` session, or else makes one. True if it was loaded."""
        profile = agent.profile
        servers = [] if profile.lists_our_server else [{"name": SERVER, **TOOL_SERVER, "env": []}]
        asked: Json = {"cwd": str(folder), "mcpServers": servers, "_meta": profile.meta}
        began = None
        if earlier and self._can_load:
            with suppress(RequestError):
                began = await self._request("session/load", asked | {"sessionId": earlier})
                self.session = earlier
        was_loaded = began is not None
        if began is None:
            began, self.meter.cost = await self._request("session/new", asked), None
            self.session = str(began.get("sessionId"))
        # A session that is loaded need not offer the choice again.
        if agent.model and not profile.model_variable and (not was_loaded or began.get("configOptions")):
            await self._choose(agent, agent.model, began)
        return was_loaded

    async def gave_up(self) -> bool:
        """Whether it no longer waits for its open call, as when a command outlasts its patience."""
        if not (self._open and self._turn):
            return False
        if self._turn.done():
            # Raises the error that ended it, if one did.
            self._turn.result()
        return self._turn.done() or self._was_sent_again or not self._open.is_awaited

    async def tell(self, text: str, images: Sequence[Image] = ()) -> None:
        """As the result of its open call, or else as a prompt."""
        opened, self._open = self._open, None
        if opened:
            opened.answer(text, images)
            return
        parts = [{"type": "text", "text": text}]
        for image in images if self._takes_images else ():
            data = base64.b64encode(image.data).decode()
            parts.append({"type": "image", "data": data, "mimeType": image.media_type})
        self._turn_failed = False
        self._turn = self._start(
            self._request("session/prompt", {"sessionId": self.session, "prompt": parts})
        )
        self._turn.add_done_callback(self._events.put_nowait)

    async def next(self) -> tuple[str, OpenCall | Stop]:
        """What it says, up to its next call or the end of its turn."""
        self._allowance.renew()
        while isinstance(event := await self._events.get(), OpenCall) and not event.is_awaited:
            pass
        before, since = "".join(self._said_before), "".join(self._said)
        self._said_before, self._said = [], []
        if isinstance(event, OpenCall):
            self._open, self._was_sent_again = event, False
            return before + since, event
        self._turn, ended = None, event.result()
        self.meter.read_turn(ended)
        if self._turn_failed:
            raise RequestError.internal_error({"details": since.strip()})
        return since, Stop(str(ended.get("stopReason")))

    async def stop(self) -> None:
        """Ends its turn. It then saves its session, reports what it has used, and can take a prompt."""
        if self._connection and self._turn:
            with suppress(ConnectionError, RequestError, AgentFault, AgentGone):
                await self._connection.send_notification("session/cancel", {"sessionId": self.session})
                self.meter.read_turn(await asyncio.shield(self._turn))
            self._turn, self._open, self._events = None, None, asyncio.Queue()
            # These words are no part of the answer that it will give to the next prompt.
            self._said_before, self._said = self._said_before + self._said, []

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._connection:
            await self._connection.close()

    def check(self) -> None:
        if self._fault:
            raise self._fault

    def _fail(self, cause: str) -> None:
        self._fault = self._fault or AgentFault(cause)

    def _start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        self._tasks.append(task := asyncio.create_task(work))
        return task

    async def _request(self, method: str, params: Json) -> Json:
        """The answer is plain JSON, since the SDK's models drop the field in which agents report usage."""
        assert self._connection
        try:
            answer = await self._connection.send_request(method, params)
        except ConnectionError:
            raise self._fault or AgentGone from None
        return answer if isinstance(answer, dict) else {}

    async def _choose(self, agent: OutsideAgent, model: str, began: Json) -> None:
        for option in began.get("configOptions") or ():
            match option:
                case {"category": "model", "id": str(name)}:
                    choice = {"sessionId": self.session, "configId": name, "value": model}
                    try:
                        await self._request("session/set_config_option", choice)
                    except RequestError:
                        known = clip(
                            ", ".join(str(each.get("value")) for each in option.get("options", ())), 400
                        )
                        advice = f"Sign in to its provider with `tareas connect {agent.name}`, or choose from"
                        raise AgentFault(f"has no model {quoted(model)}. {advice} {known}") from None
                    return
        raise AgentFault(
            "cannot be told a model. Take model out of its table, and choose one in its args or env"
        )

    async def _keep_errors(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            async for line in self._allowance.lines(reader):
                self.errors.append(line.decode(errors="replace").rstrip())
        finally:
            self.errors_ended.set()
            writer.close()

    def _called(self, opened: OpenCall) -> None:
        self._own_calls_left += 1
        self._was_sent_again |= bool(self._open and account.is_same(opened.call, self._open.call))
        self._events.put_nowait(opened)

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        match method, params:
            case "session/update", {"update": dict(update), "sessionId": session}:
                # Outside a turn it only replays a session that is being loaded.
                if self._turn and session == self.session:
                    self._notice(update)
            case "session/request_permission", {"toolCall": dict(call), "options": list(options)}:
                return {"outcome": self._permission(call, options)}
            case _ if not is_notification:
                raise RequestError.method_not_found(method)
        return None

    def _notice(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self._said.append(text)
            case {"_meta": {"codex": {"threadStatus": {"type": "systemError"}}}}:
                # Codex gives its provider's error as its own words, and then ends the turn as usual.
                self._turn_failed = True
            case {"sessionUpdate": "usage_update"}:
                self.meter.read_update(update)
            case {"sessionUpdate": "tool_call", "toolCallId": str(call_id)}:
                self._titles[call_id] = str(update.get("title"))
                self._said_before, self._said = self._said_before + self._said, []
                self._own_calls_left -= 1
                if self._own_calls_left < 0:
                    self._fail("reached max_steps with tools of its own, which reach nothing")

    def _permission(self, call: Json, options: list[Any]) -> Json:
        """A call of our tools is let through to the gate. Any other is refused, so that none waits unseen."""
        titles = str(call.get("title")), self._titles.get(str(call.get("toolCallId")), "")
        is_ours = any(_OURS.match(title) or title in self._tool_names for title in titles)
        for option in options:
            match option:
                case {"kind": kind, "optionId": chosen} if kind == (
                    "allow_once" if is_ours else "reject_once"
                ):
                    return {"outcome": "selected", "optionId": chosen}
        return {"outcome": "cancelled"}
