"""MCP servers that want OAuth, against the SDK's own authorization server."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from tareas.errors import ForbiddenError, TareasError
from tareas.operations.context import Actor, Context
from tareas.operations.logins import signing_in
from tareas.operations.logins.login import Login
from tareas.text.masking import HIDDEN
from tareas_workers.mcp_client import Connection, Server
from tests.support.inherited import BIN
from tests.support.model_server import call, text
from tests.tools.oauth_server import oauth_server

on_sqlite = pytest.mark.parametrize("database", ["sqlite"])


@pytest.fixture
def tracker(bench):
    with oauth_server() as accounts:
        bench.configure(f'[mcp.tracker]\nurl = "{accounts.url}"')
        yield accounts


def browser(page, _):
    httpx.get(page, follow_redirects=True, trust_env=False).raise_for_status()


def test_workers_share_a_login_and_refresh_it_once_and_no_backup_holds_it(bench, tracker):
    assert signing_in.sign_in(bench.ctx, "tracker", browser).scopes == ["read"]
    tracker.access.clear()

    def as_a_worker(_):
        with closing(Context.open(bench.ctx.settings, bench.ctx.actor)) as ctx:
            server = Server("tracker", url=tracker.url, login=Login(ctx, "tracker"))
            with Connection(server, timeout=60, stop=threading.Event()) as connection:
                return connection.call("whoami", {}, timeout=60).text

    with ThreadPoolExecutor(4) as workers:
        answers = list(workers.map(as_a_worker, range(4)))
    assert tracker.refreshes == 1 and all(tracker.issued[2] in answer for answer in answers)

    bench.scheduler.backup(file := bench.folder / "backup")
    assert not [token for token in tracker.issued if token.encode() in file.read_bytes()]
    assert signing_in.sign_out(bench.ctx, "tracker").warnings == []
    assert (tracker.refresh, bench.sql("SELECT * FROM server_logins")) == ({}, [])


@on_sqlite
def test_the_command_takes_an_address_from_a_browser_elsewhere(bench, tracker):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [BIN / "tareas", "connect", "tracker", "--json"]
    with subprocess.Popen(command, env=bench.env, text=True, **pipes) as process:
        page = next(line for line in process.stderr if line.startswith("http")).strip()
        address = httpx.get(page, trust_env=False).headers["location"]
        out, said = process.communicate(f"nonsense\n {address.removeprefix('http://')}\r\n", timeout=60)
    assert (process.returncode, json.loads(out)["signed_in"]) == (0, True)
    assert "That is not the address" in said and tracker.issued[0] not in out + said


@on_sqlite
def test_a_run_masks_the_tokens_and_its_trouble_says_how_to_sign_in(bench, model, tracker):
    task = bench.create(trusted=True, tools=["tracker"])

    def asks_for_a_login():
        assert bench.work(task).status == "failed"
        return "`tareas connect tracker`" in bench.scheduler.get(task.id).troubles[0].reason

    assert asks_for_a_login()
    signing_in.sign_in(bench.ctx, "tracker", browser)
    model.replies(call("terminal", {"command": f"echo is {tracker.issued[1][:9]}''{tracker.issued[1][9:]}"}))
    model.replies(call("tracker_whoami"), text("done"))
    tracker.access.clear()
    assert bench.work(task).status == "succeeded"
    results = model.requests[-1].results
    assert f"is {HIDDEN}" in results[0] and f"You are {HIDDEN}" in results[1]

    model.replies(call("tracker_end_login"), call("tracker_whoami"))
    assert asks_for_a_login(), "in the middle of a run"
    assert asks_for_a_login(), "at the start of the next"
    signing_in.sign_in(bench.ctx, "tracker", browser)
    model.replies(call("tracker_whoami"), text("done"))
    assert bench.work(task).status == "succeeded"

    tracker.access[tracker.issued[-2]].scopes = []
    assert "`tareas connect tracker --scope=read`" in bench.work(task).reason

    with oauth_server() as other:
        other.access = tracker.access
        bench.configure(f'[mcp.tracker]\nurl = "{other.url}"')
        assert asks_for_a_login(), "at another address"


@on_sqlite
def test_a_sign_in_that_fails_says_why_and_keeps_the_earlier_login(bench, tracker):
    signing_in.sign_in(bench.ctx, "tracker", browser)
    tracker.declines = True
    with pytest.raises(TareasError, match="access_denied"):
        signing_in.sign_in(bench.ctx, "tracker", browser)
    assert tracker.issued[0] in "".join(row.value for row in bench.sql("SELECT value FROM server_logins"))
    with pytest.raises(ForbiddenError):
        signing_in.sign_out(bench.ctx.acting_as(Actor("someone", "web", role="approver")), "tracker")

    with oauth_server(registers=False) as closed:
        bench.configure(
            f'[mcp]\nclosed.url = "{closed.url}"\nlocal.command = "x"\n'
            f'keyed = {{ url = "{closed.url}", headers = {{ authorization = "Bearer x" }} }}'
        )
        causes = {
            "closed": "Make a token",
            "local": "in env",
            "keyed": "Take that out",
            "closd": "Did you mean",
        }
        for name, cause in causes.items():
            with pytest.raises(TareasError, match=cause):
                signing_in.sign_in(bench.ctx, name, browser)
