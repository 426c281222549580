"""A Pydantic AI agent schedules a task, which a real beat and worker then run."""

import asyncio
import json

import pytest
from pydantic_ai import Agent, Tool

from tareas import TOOL_SCHEMA
from tests.mcp.clients import over_http
from tests.support.model_server import call, terminal, text
from tests.support.servers import wait_for
from tests.support.web import serving


@pytest.fixture(autouse=True)
def _scripted_provider(model, monkeypatch):
    for name, value in (
        model.env | {"PYDANTIC_AI_NO_VERSION_CHECK": "1", "PYDANTIC_AI_NO_BANNER": "1"}
    ).items():
        monkeypatch.setenv(name, value)


def script(model, marker):
    """The scheduling agent and the scheduled one share the model."""
    new = {"action": "create", "name": "Mark", "schedule": "in 1s", "prompt": "Leave a mark", "id": None}

    def respond(request):
        if "scheduler" in request.tools:
            return text(json.loads(request.results[0])["id"]) if request.turn else call("scheduler", new)
        return text("Marked") if request.turn else terminal(f"echo ran >> {marker}")

    model.respond_with(respond)


def approve_and_finish(service, task_id, marker):
    [run] = wait_for(lambda: service.scheduler.runs(task_id), what="the task to fire")
    approval = service.wait_for_approval(run)
    assert not marker.exists()
    service.scheduler.approve(approval.id)
    assert service.wait_until_finished(run).output == "Marked"
    assert marker.read_text() == "ran\n"
    assert service.scheduler.list() == []


@pytest.mark.parametrize("database", ["sqlite"])
def test_over_mcp(service, model, tmp_path):
    script(model, tmp_path / "marker")

    async def schedule(web):
        async with over_http(web, web.agent_token) as client:
            [offered] = (await client.list_tools()).tools

            async def forward(**arguments):
                return (await client.call_tool(offered.name, arguments)).content[0].text

            tool = Tool.from_schema(forward, offered.name, offered.description, offered.input_schema)
            return (await Agent("anthropic:claude-sonnet-4-6", tools=[tool]).run("Leave a mark soon")).output

    with serving(service) as web:
        task_id = asyncio.run(schedule(web))
    approve_and_finish(service, task_id, tmp_path / "marker")


@pytest.mark.parametrize("database", ["postgres"])
def test_from_python(service, model, tmp_path):
    script(model, tmp_path / "marker")
    tool = Tool.from_schema(
        lambda **arguments: service.scheduler.call(arguments),
        name=TOOL_SCHEMA["name"],
        description=TOOL_SCHEMA["description"],
        json_schema=TOOL_SCHEMA["parameters"],
    )
    task_id = asyncio.run(Agent("openai:gpt-4o-mini", tools=[tool]).run("Leave a mark soon")).output
    approve_and_finish(service, task_id, tmp_path / "marker")
