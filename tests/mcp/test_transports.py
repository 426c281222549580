import asyncio
import json
import signal
from subprocess import PIPE, Popen

import pytest
from mcp import Client, MCPError

from tareas import TOOL_SCHEMA
from tareas.agents.mcp_server import create_server
from tareas.config import load_settings
from tareas.operations.approvals import approvals
from tareas.web.server import connect
from tests.mcp.clients import over_http, over_stdio
from tests.support.site import BIN
from tests.support.web import serving

NEW = {"action": "create", "name": "Revisión", "schedule": "daily", "prompt": "Look", "trusted": "true"}


async def converse(connecting):
    async with connecting as client:
        [tool] = (await client.list_tools()).tools
        assert (tool.name, tool.input_schema) == ("scheduler", TOOL_SCHEMA["parameters"])

        made = await client.call_tool("scheduler", NEW | {"id": None, "limit": None})
        assert not made.is_error
        assert json.loads(made.content[0].text) == made.structured_content
        listed = await client.call_tool("scheduler", {"action": "list"})
        assert listed.structured_content["tasks"] == [made.structured_content["task"]]

        wrong = await client.call_tool("scheduler")
        assert (wrong.is_error, "action is missing" in wrong.content[0].text) == (True, True)
        with pytest.raises(MCPError, match='The only one is "scheduler"'):
            await client.call_tool("terminal", {"command": "true"})


def assert_an_agent_acted(site):
    [task] = site.scheduler.list()
    assert (task.name, task.source, task.trusted) == ("Revisión", "agent", False)
    assert [approval.kind for approval in site.scheduler.approvals()] == ["trust"]
    trail = approvals.audit_trail(site.ctx, limit=10).items
    assert {(event.actor, event.door) for event in trail} == {("agent", "mcp")}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_stdio(sqlite_site, mode):
    asyncio.run(converse(over_stdio(sqlite_site, mode=mode)))
    assert_an_agent_acted(sqlite_site)


@pytest.mark.parametrize(
    ("mode", "token"), [("auto", "agent_token"), ("legacy", "agent_token"), ("auto", "token")]
)
def test_http_acts_for_an_agent_whichever_token_opens_it(sqlite_site, mode, token):
    with serving(sqlite_site) as web:
        asyncio.run(converse(over_http(web, getattr(web, token), mode=mode)))
    assert_an_agent_acted(sqlite_site)


def test_http_without_a_token_does_nothing(sqlite_site):
    request = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "scheduler", "arguments": NEW},
    }
    with serving(sqlite_site) as web, web.client() as client:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert client.post("/mcp", json=request, headers=headers).status_code == 401
        assert sqlite_site.scheduler.list() == []
        client.post("/mcp", json=request, headers={"Authorization": f"Bearer {web.agent_token}"})
    assert len(sqlite_site.scheduler.list()) == 1


def test_unusable_database_fails_the_call_and_not_the_server(sqlite_site):
    folder = sqlite_site.folder / "later"
    ctx = connect(load_settings(environ=sqlite_site.env | {"TAREAS_DATABASE_URL": f"sqlite:///{folder}/db"}))

    async def talk():
        async with Client(create_server(ctx)) as client:
            failed = await client.call_tool("scheduler", {"action": "list"})
            assert "Cannot use the database" in failed.structured_content["error"]
            folder.mkdir()
            assert not (await client.call_tool("scheduler", {"action": "list"})).is_error

    asyncio.run(talk())
    ctx.close()


def test_stdio_survives_a_broken_line_and_ends_on_ctrl_c(sqlite_site):
    with Popen([BIN / "tareas", "mcp"], env=sqlite_site.env, stdin=PIPE, stdout=PIPE, bufsize=0) as process:
        process.stdin.write(b'not JSON\n{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert json.loads(process.stdout.readline())["result"] == {}
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == -signal.SIGINT
