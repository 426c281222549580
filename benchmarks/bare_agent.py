"""The baseline: the same agent in a Celery task, with no database, journal, gate or events.

The model and its connections are made once, and shared by the pool's threads through one event loop.
"""

import asyncio
import gc
import json
import os
import threading
import time

from celery import Celery
from pydantic_ai import Agent, Tool

from benchmarks.agent_tools import finish, read_output, remember, terminal
from tareas_workers.engines.builtin.instructions import RULES
from tareas_workers.tools import FINISH, READ_OUTPUT, REMEMBER, TERMINAL

agent = Agent(
    os.environ["TAREAS_MODEL"],
    name="bare",
    instructions=RULES,
    tools=[
        Tool(function, description=tool.description, strict=False)
        for function, tool in (
            (terminal, TERMINAL),
            (finish, FINISH),
            (remember, REMEMBER),
            (read_output, READ_OUTPUT),
        )
    ],
)


loop = asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, daemon=True).start()
results = os.open(os.environ["RESULTS"], os.O_WRONLY | os.O_APPEND)

app = Celery(broker=os.environ["BROKER_URL"])
app.conf.update(task_ignore_result=True)


@app.task(name="run")
def run(prompt):
    result = asyncio.run_coroutine_threadsafe(agent.run(prompt), loop).result()
    os.write(results, json.dumps([time.time(), result.output]).encode() + b"\n")


gc.freeze()
