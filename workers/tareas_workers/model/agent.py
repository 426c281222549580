"""A Pydantic AI agent that is only ever stepped as far as its next reply."""

import functools
import os
from collections.abc import Sequence
from typing import Any

from pydantic_ai import Agent, DeferredToolRequests, ExternalToolset, ToolDefinition, UnexpectedModelBehavior
from pydantic_ai.messages import ModelMessage, ModelResponse

from tareas_workers.model.conversation import Tool
from tareas_workers.model.providers import Access, access_to, connect

StepAgent = Agent[None, str | DeferredToolRequests]


def agent_for(model: str) -> StepAgent:
    return _agent(model, access_to(model), os.getpid())


@functools.lru_cache(maxsize=64)
def _agent(model: str, access: Access, pid: int) -> StepAgent:
    connected, settings = connect(model, access, pid)
    return Agent(connected, name="tareas", output_type=[str, DeferredToolRequests], model_settings=settings)


async def step(
    agent: StepAgent, instructions: str, history: Sequence[ModelMessage], tools: Sequence[Tool]
) -> ModelResponse:
    definitions = [
        # Strict mode rewrites a schema, and providers refuse many that MCP servers publish.
        ToolDefinition(
            name=tool.name,
            description=tool.description,
            parameters_json_schema=dict(tool.parameters),
            strict=False,
        )
        for tool in tools
    ]
    toolsets = [ExternalToolset[None](definitions)]
    async with agent.iter(message_history=history, instructions=instructions, toolsets=toolsets) as run:
        node: Any = run.next_node
        # Running the next node would ask again after an empty reply or an unknown tool.
        while not Agent.is_call_tools_node(node):
            # run.next would also schedule a task and call hooks that are not used here, for 15% more CPU.
            node = await node.run(run.ctx)
    response = node.model_response
    if response.provider_name == "anthropic" and "finish_reason" not in (response.provider_details or {}):
        # A stream that a proxy closed cleanly halfway would pass for a whole reply.
        raise UnexpectedModelBehavior("it ended before it was complete")
    return response
