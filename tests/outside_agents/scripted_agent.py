"""An agent written with the protocol's SDK, which does what `script.json` in its home says.

The script has a list of actions for each prompt, across all of its starts. What it is told goes to `heard`.
"""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import acp
from acp.connection import Connection

HOME = Path.home()


def hear(text):
    with (HOME / "heard").open("a") as heard:
        print(json.dumps(text), file=heard)


class Agent:
    async def handle(self, method, params, _):
        if method == "initialize":
            can = {"loadSession": True, "promptCapabilities": {"image": True}}
            return {"protocolVersion": acp.PROTOCOL_VERSION, "agentCapabilities": can}
        if method == "session/load" and not (HOME / "session").exists():
            raise acp.RequestError.resource_not_found()
        if method in ("session/new", "session/load"):
            (HOME / "session").touch()
            [server] = params["mcpServers"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "limit": 2**24}
            self.server = await asyncio.create_subprocess_exec(server["command"], *server["args"], **pipes)
            client = {"name": "scripted", "version": "1"}
            await self.mcp("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
            self.server.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
            choice = {"configOptions": [{"category": "model", "id": "model"}]}
            return {"sessionId": "the-session", **choice} if method == "session/new" else None
        if method == "session/set_config_option":
            return {}
        if method == "session/cancel":
            return self.turn.cancel()
        hear("\n".join(part.get("text") or part["mimeType"] for part in params["prompt"]))
        actions, *rest = json.loads((HOME / "script.json").read_text())
        (HOME / "script.json").write_text(json.dumps(rest))
        self.turn = asyncio.create_task(self.act(actions))
        await asyncio.wait([self.turn])
        return {"stopReason": "cancelled"} if self.turn.cancelled() else self.turn.result()

    async def act(self, actions):
        answer = {"stopReason": "end_turn"}
        for name, *arguments in actions:
            answer |= await getattr(self, name)(*arguments) or {}
        return answer

    async def mcp(self, method, **params):
        asked = {"jsonrpc": "2.0", "id": os.urandom(4).hex(), "method": method, "params": params}
        self.server.stdin.write(json.dumps(asked).encode() + b"\n")
        while (answer := json.loads(await self.server.stdout.readline())).get("id") != asked["id"]:
            pass
        return answer["result"]

    async def update(self, update):
        await self.connection.send_notification(
            "session/update", {"sessionId": "the-session", "update": update}
        )

    async def say(self, text):
        await self.update({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}})

    async def call(self, tool, arguments):
        result = await self.mcp("tools/call", name=tool, arguments=arguments)
        hear("\n".join(part.get("text") or part["mimeType"] for part in result["content"]))

    async def call_and_go_on(self, tool, arguments, until):
        """It stops waiting for the result once the file `until` is in its home, and tells nobody."""
        asked = {"jsonrpc": "2.0", "id": os.urandom(4).hex(), "method": "tools/call"}
        asked["params"] = {"name": tool, "arguments": arguments}
        self.server.stdin.write(json.dumps(asked).encode() + b"\n")
        while not (HOME / until).exists():
            await asyncio.sleep(0.01)

    async def own_shell(self, command):
        """As an agent does that ignores our settings and asks for nothing."""
        await self.update({"sessionUpdate": "tool_call", "toolCallId": os.urandom(4).hex(), "title": command})
        hear(
            subprocess.run(["bash", "-c", f"exec 2>&1; {command}"], stdout=subprocess.PIPE, text=True).stdout
        )

    async def ask_permission(self, title):
        options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
        asked = {
            "sessionId": "the-session",
            "toolCall": {"toolCallId": "1", "title": title},
            "options": options,
        }
        hear((await self.connection.send_request("session/request_permission", asked))["outcome"]["optionId"])

    async def end_with(self, answer):
        return answer

    async def fail(self, *error):
        raise acp.RequestError(*error)

    async def hang(self):
        await asyncio.Event().wait()

    async def exit(self, words):
        print(words, file=sys.stderr, flush=True)
        os._exit(3)

    async def flood(self, text):
        os.set_blocking(1, True)
        while True:
            os.write(1, text.encode() * 4096)


async def main():
    agent, (reader, writer) = Agent(), await acp.stdio_streams()
    agent.connection = Connection(agent.handle, writer, reader)
    await agent.connection.main_loop()


asyncio.run(main())
