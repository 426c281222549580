"""Tools beyond the terminal: a run has those that its task lists, behind the same gate."""

import json
import subprocess
import sys

import pytest

from tests.support import mcp_server
from tests.support.model_server import call, text
from tests.support.servers import free_port, wait_for

CREATE = {"action": "create", "name": "child", "schedule": "daily", "prompt": "Hello"}
sqlite_only = pytest.mark.parametrize("database", ["sqlite"])


def test_a_run_has_no_scheduler_tool_unless_its_task_lists_it(bench, model):
    model.replies(call("scheduler", CREATE), text("done"))
    bench.work(bench.create(trusted=True))
    assert "There is no such tool" in model.requests[1].results[0]
    assert len(bench.scheduler.list()) == 1


def test_a_run_sees_only_itself_and_the_tasks_it_made(bench, model):
    other = bench.create(name="other")
    actions = (CREATE, {"action": "list"}, {"action": "delete", "id": other.id})
    model.replies(*(call("scheduler", action) for action in actions), text("done"))
    bench.work(bench.create(name="parent", tools=["scheduler"]))
    _, listed, deleted = model.requests[-1].results
    assert [task["name"] for task in json.loads(listed)["tasks"]] == ["parent", "child"]
    assert "No task matches" in deleted
    assert bench.scheduler.get(other.id).name == "other"


def test_even_a_trusted_run_can_only_ask_for_trust(bench, model):
    bench.configure("[scheduler]\nagents_may_trust = true")
    model.replies(call("scheduler", CREATE | {"trusted": True}), text("done"))
    bench.work(bench.create(trusted=True, tools=["scheduler"]))
    assert not bench.scheduler.get("child").trusted
    assert [approval.kind for approval in bench.scheduler.approvals()] == ["trust"]


def test_a_run_that_edits_its_own_task_loses_its_trust_at_once(bench, model, marker):
    task = bench.create(trusted=True, tools=["scheduler"])
    model.replies(call("scheduler", {"action": "edit", "id": task.id, "prompt": "Anything goes"}))
    model.replies(call("terminal", {"command": f"touch {marker}"}))
    assert bench.work(task).status == "waiting"
    assert not marker.exists()


@sqlite_only
def test_an_mcp_call_needs_approval_unless_the_config_allows_the_tool(service, model, marker):
    model.replies(
        call("files_echo", {"text": "hi"}), call("files_append", {"path": str(marker), "line": "ran"})
    )
    model.replies(text("done"))
    run = service.run_now(service.create(tools=["files"]))
    approval = service.wait_for_approval(run)
    assert (approval.kind, approval.command) == (
        "tool",
        f'files.append {{"line": "ran", "path": "{marker}"}}',
    )
    assert model.requests[1].results == ["hi"]
    assert not marker.exists()

    service.scheduler.approve(approval.id)
    assert service.wait_until_finished(run).status == "succeeded"
    assert marker.read_text() == "ran\n"


@sqlite_only
def test_a_trusted_task_calls_a_server_over_http(bench, model):
    port = free_port()
    with subprocess.Popen(
        [sys.executable, mcp_server.__file__, "--port", str(port), "--token", "letmein"]
    ) as server:
        try:
            table = f'url = "http://127.0.0.1:{port}/mcp"\nheaders = {{ Authorization = "Bearer letmein" }}'
            bench.configure(f"[mcp.remote]\n{table}")
            task = bench.create(trusted=True, tools=["remote"])
            model.replies(call("remote_echo", {"text": "hi"}), call("remote_fail"), text("done"))
            wait_for(lambda: bench.work(task).status == "succeeded", what="the server to listen")
        finally:
            server.kill()
    echoed, failed = model.requests[-1].results
    assert echoed == "hi"
    assert failed.startswith("The tool reported an error") and "failed on purpose" in failed


@sqlite_only
def test_a_server_that_does_not_start_fails_the_run_with_its_name(bench, model):
    bench.configure('[mcp.broken]\ncommand = "no-such-program"')
    run = bench.work(bench.create(tools=["broken"]))
    assert (run.status, model.requests) == ("failed", [])
    assert "broken" in run.reason
