"""For `tareas init`, which cannot import a worker: one real run of the model, and one real sandbox.

It is started as a program in a throwaway home, and prints a `Findings` as JSON.
"""

import logging
from contextlib import closing

from tareas.config import load_settings
from tareas.errors import TareasError
from tareas.operations import tasks
from tareas.operations.context import Context, local_actor
from tareas.operations.runs import runs
from tareas.service.known_secrets import mask_for
from tareas.setup.findings import Findings
from tareas.task.engines import engine_of
from tareas_workers import claim, work
from tareas_workers.drain import Drain
from tareas_workers.errors import TerminalError
from tareas_workers.runs.slots import Slots
from tareas_workers.sandbox.bubblewrap import check_sandbox

_PROMPT = "This is a test of the connection. Call no tool, and answer with one short greeting."


def _model_fault() -> str | None:
    settings, slots = load_settings(), Slots("init", 1)
    prompt = _PROMPT if engine_of(settings.agent.model).has_agent else "Hello."
    with closing(Context.open(settings, local_actor("cli"))) as ctx:
        task = tasks.create(ctx, {"name": "Hello", "schedule": "manual", "prompt": prompt}).task
        run = runs.start(ctx, task.id)
        if attempt := claim.claim(ctx, run.id, slots, Drain()):
            work.work(attempt, mask_for(settings), slots)
        run = runs.get(ctx, run.id)
    # A model that asks to run a command has answered too.
    if run.status in ("succeeded", "waiting"):
        return None
    # Nothing here will try again.
    return (run.reason or f"The run is {run.status}.").partition(" Trying again in ")[0]


def _sandbox_fault() -> str | None:
    try:
        check_sandbox()
    except TerminalError as error:
        return str(error)
    return None


if __name__ == "__main__":
    logging.disable()
    try:
        model_fault = _model_fault()
    except TareasError as error:
        model_fault = str(error)
    print(Findings(model_fault=model_fault, sandbox_fault=_sandbox_fault()).model_dump_json())
