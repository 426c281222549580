"""What this version shows in use: `--json`, the tools and their replies, metrics and commands' variables."""

import io
import json
import re
import uuid
from contextlib import redirect_stderr, redirect_stdout
from datetime import timedelta

import tareas
from tareas.cli import main
from tareas.store import processes
from tests.released.shapes import Schemas, fields
from tests.support.model_server import terminal, text


def _printed(*arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        main([*arguments, "--json"])
    assert out.getvalue(), f"tareas {' '.join(arguments)} --json printed nothing: {err.getvalue()}"
    return json.loads(out.getvalue())


def json_output(bench, model):
    """Takes a task through its life, so that no listing is empty."""
    lines = []

    def cli(command, *arguments):
        value = _printed(command, *arguments)
        lines.extend(fields(f"command tareas {command} --json", value))
        return value

    cli("check")
    cli("sync")
    cli("notify-test")
    cli("preview", "daily")
    cli("create", "--name", "task", "--schedule", "daily", "--prompt", "Look round")
    cli("edit", "task", "--prompt", "Look again")
    model.replies(terminal("rm draft"), text("I was not allowed to."), terminal("ls"))
    run = bench.scheduler.get_run(cli("run", "task")["id"])
    bench.resume(run)
    cli("deny", cli("approvals")[0]["id"])
    bench.resume(run)
    cli("log", run.id)
    parked = bench.work(bench.scheduler.get("task"))
    cli("approve", cli("approvals")[0]["id"], "--always")
    cli("revoke", cli("grants")[0]["id"])
    cli("cancel", parked.id)
    for command in ("show", "why", "runs", "audit", "pause", "resume"):
        cli(command, "task")
    cli("list")
    with bench.ctx.db.write() as tx:
        for role in ("beat", "worker"):
            processes.announce(tx, processes.Presence(str(uuid.uuid4()), role, role, timedelta(hours=1)))
    cli("status")
    cli("delete", "task")
    return lines


def tools(bench, model):
    """The arguments as a model is told them: in a run, and through `TOOL_SCHEMA`."""
    model.replies(text("Done."))
    bench.work(bench.create(name="with tools", tools=["scheduler"]))
    in_a_run = [tool["function"] for tool in model.requests[-1].body["tools"]]
    for place, offered in (("tool of a run", in_a_run), ("tool", [tareas.TOOL_SCHEMA])):
        for tool in offered:
            yield f"{place} {tool['name']}"
            yield from Schemas(tool["parameters"]).taken(f"{place} {tool['name']}", tool["parameters"])


def tool_replies(bench):
    given = {"name": "by an agent", "schedule": "daily", "prompt": "Look round"}
    for action in ("create", "preview", "list", "edit", "run", "runs", "pause", "resume", "delete"):
        reply = bench.scheduler.call({"action": action, **given})
        assert reply["ok"], reply
        given.setdefault("id", reply.get("id"))
        yield from fields(f"tool scheduler reply to {action}", reply)
    yield from fields("tool scheduler failure", bench.scheduler.call({"action": "delete"}))


def variables_of_commands(bench):
    run = bench.work(bench.create("$ env", name="env", model="script", trusted=True))
    for name in re.findall(r"^(TAREAS_\w+)=", run.output, re.MULTILINE):
        yield f"variable {name}: is set for commands"


def metrics(client):
    page = client.get("/metrics").raise_for_status().text
    for name, kind in re.findall(r"^# TYPE (\S+) (\w+)", page, re.MULTILINE):
        yield f"metric {name}: is a {kind}"
    for name, labels in re.findall(r"^(\w+)\{(.*)\}", page, re.MULTILINE):
        yield f"metric {name}: has a series with {labels}"
