"""Starts the same agent under Pydantic AI's DBOS and Temporal integrations, as sides of a comparison."""

import json
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version

from benchmarks import seeding, usage
from benchmarks.peers import installing
from benchmarks.rig import DATABASES, QUIET
from benchmarks.sides import SLOTS, Side
from tareas_workers.engines.builtin.instructions import RULES
from tareas_workers.tools import FINISH, READ_OUTPUT, REMEMBER, TERMINAL
from tests.support.servers import free_port

_WORDING = {
    "instructions": RULES,
    "tools": {tool.name: tool.description for tool in (TERMINAL, FINISH, REMEMBER, READ_OUTPUT)},
}


@contextmanager
def dbos(rig, model, count, database):
    with ExitStack() as stack:
        if database == "postgres":
            url = stack.enter_context(rig.postgres_database())
            servers = {"PostgreSQL": usage.server_pid(rig.postgres)}
        else:
            file = rig.new_folder() / "dbos.db"
            with closing(sqlite3.connect(file)) as connection:
                connection.execute("PRAGMA journal_mode = WAL")
            url, servers = f"sqlite:///{file}", {}
        name, env = f"DBOS on {DATABASES[database]}", {"DATABASE_URL": url}
        yield stack.enter_context(_side(rig, model, count, name, "with_dbos", env, servers, "terminal"))


@contextmanager
def temporal(rig, model, count, program):
    port = free_port()
    flags = (
        f"--headless --ip 127.0.0.1 --port {port} --disable-config-file --db-filename temporal.db "
        "--sqlite-pragma journal_mode=WAL --sqlite-pragma synchronous=FULL "
        "--dynamic-config-value frontend.enableServerVersionCheck=false"
    )
    with rig.program(program, "server", "start-dev", *flags.split()) as server:
        server.wait_for_log(f":{port}")
        env, servers = {"TEMPORAL_ADDRESS": f"127.0.0.1:{port}"}, {"its server": server.pid}
        with _side(rig, model, count, "Temporal", "with_temporal", env, servers, "call_tool") as side:
            yield side


@contextmanager
def _side(rig, model, count, name, module, env, servers, tool_step):
    pinned = installing.pins(installing.DURABLE_AGENTS)["pydantic-ai-slim"]
    assert pinned == version("pydantic-ai-slim"), f"{installing.DURABLE_AGENTS} pins another Pydantic AI"
    python = installing.python_with(installing.DURABLE_AGENTS, rig.callers_environment)
    env = env | model.settings | QUIET | {"WORDING": json.dumps(_WORDING)}

    def start(*arguments):
        return rig.process("-u", "-m", f"benchmarks.peers.{module}", *arguments, python=python, env=env)

    def ask(*arguments):
        with start(*arguments) as child:
            log = child.wait_for_log("\nDone.", timeout=300).log
            return json.loads(log.partition("Answer: ")[2].partition("\n")[0])

    def work(count):
        seconds, outputs = ask("send", count, seeding.PROMPT)
        wrong = [output for output in outputs if not output.endswith(seeding.PROOF)]
        assert len(outputs) == count and not wrong, f"{name} answered {wrong[:1]}"
        return seconds

    with start("worker", SLOTS) as worker:
        worker.wait_for_log("Ready.")
        yield Side(name, work, count, {"the worker": worker.pid, **servers, "the model server": model.pid})
        journals = ask("steps")
        assert len(journals) >= count * rig.repeat, f"{name} kept only {len(journals)} runs"
        for steps in journals:
            replies, commands = (sum(word in step for step in steps) for word in ("request", tool_step))
            assert (replies, commands) == (2, 1), f"{name} stored the steps {steps}"
