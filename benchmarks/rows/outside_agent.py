"""What Tareas adds to the time that opencode takes for a run of ten commands."""

import asyncio
import os
import subprocess
import sys
import time

from tests.outside_agents.published import Published, program_of
from tests.support.model_server import ModelServer, text

COMMANDS = 10
# The least that can run a command for an agent: no gate, no journal and no sandbox.
_BARE_SERVER = """
import json, subprocess, sys
for asked in map(json.loads, sys.stdin):
    if asked["method"] == "initialize":
        result = asked["params"] | {"capabilities": {"tools": {}}, "serverInfo": {"name": "", "version": ""}}
    elif asked["method"] == "tools/call":
        said = subprocess.getoutput(asked["params"]["arguments"]["command"])
        result = {"content": [{"type": "text", "text": said}]}
    else:
        result = {"tools": [{"name": "terminal", "inputSchema": {"type": "object"}}]}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""


def measure(rig, report):
    """Ten commands by opencode and a scripted model: in a run, and with a bare client and tool server."""
    assert program_of("opencode"), "Install it with: make .tools/agents/opencode"
    alone, supervised, home = [], [], rig.new_folder()
    with ModelServer() as model, rig.cluster("sqlite") as cluster:
        agent = Published("opencode", model)
        agent.configure(cluster)
        cluster.start()
        task = cluster.create(model="acp:opencode", schedule="manual", allow=["echo *"])
        commands = [agent.calls("terminal", command=f"echo {number}") for number in range(COMMANDS)]
        for _ in range(rig.repeat + 1):
            agent.replies(*commands, text("Done."))
            alone.append(asyncio.run(_alone(agent, home, rig.new_folder())))
            assert agent.requests[-1].results == [*map(str, range(COMMANDS))]
            agent.replies(*commands, text("Done."))
            run = cluster.wait_until_finished(cluster.run_now(task), timeout=180)
            assert (run.status, run.reason) == ("succeeded", None), run.reason
            supervised.append((run.finished_at - run.started_at).total_seconds())
    # In the first pass opencode sets up its home, and the worker loads what it imports on demand.
    own = report.figure("The agent's own time", alone[1:], "s")
    added = report.figure("In a run", supervised[1:], "s") - own
    report.target("What Tareas adds", added, "s", at_most=1)


async def _alone(agent, home, folder):
    from acp import PROTOCOL_VERSION
    from acp.connection import Connection

    env = {"PATH": os.environ["PATH"], "HOME": str(home), **agent.env(), **agent.profile.variables}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    # It has no sandbox here, so whatever is not for the scripted model is sent there too, and refused.
    env["HTTPS_PROXY"] = agent.url
    server = {"name": "tareas", "command": sys.executable, "args": ["-S", "-c", _BARE_SERVER], "env": []}
    began = time.perf_counter()
    process = await asyncio.create_subprocess_exec(agent.program, "acp", env=env, cwd=folder, **pipes)
    try:
        async with Connection(lambda *_: asyncio.sleep(0), process.stdin, process.stdout) as connection:
            ask = connection.send_request
            await ask("initialize", {"protocolVersion": PROTOCOL_VERSION})
            made = await ask("session/new", {"cwd": str(folder), "mcpServers": [server]})
            session = {"sessionId": made["sessionId"]}
            await ask("session/set_config_option", session | {"configId": "model", "value": agent.model_name})
            await ask("session/prompt", session | {"prompt": [{"type": "text", "text": "Say hello"}]})
    finally:
        process.kill()
        await process.wait()
    return time.perf_counter() - began
