"""`fetch` in a run. Names are resolved by the test, and lead only to its own servers."""

import sys
from pathlib import Path

import pytest

from tareas_workers.network import addresses
from tests.support.model_server import call, text
from tests.support.pages import serving_page


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def web(monkeypatch):
    with serving_page("<h1>News</h1><script>hidden()</script><p>One &amp; two") as server:
        server.looked_up, server.port = [], server.server_port
        monkeypatch.setattr(
            addresses, "resolve", lambda host, _: server.looked_up.append(host) or ["127.0.0.1"]
        )
        yield server


def fetches(bench, model, url, task=None, **options):
    model.respond_with(lambda r: text("done") if r.turn else call("fetch", {"url": url}))
    return bench.work(task or bench.create(tools=["fetch"], **options))


def test_a_listed_host_passes_and_a_long_page_is_read_in_parts(bench, model, web):
    web.page += "<nav>Imprint</nav>" + "".join(f"<p>Entry {number}" for number in range(5000))
    more = call("read_output", {"step": "1-1", "offset": 25_000})
    model.replies(call("fetch", {"url": f"http://{web.host}/"}), more, text("done"))
    run = bench.work(bench.create(tools=["fetch"], hosts=[web.host]))
    assert (run.status, run.hosts_reached, run.steps[1].rules) == ("succeeded", [web.host], (web.host,))
    first, part = model.requests[-1].results
    assert ("One & two" in first, "hidden" in first) == (True, False)
    assert "Entry 1200" in first and "Imprint" not in first
    assert first.endswith('read_output with step "1-1" gives any part of it.]')
    assert ["Entry 2500" in result for result in (first, part)] == [False, True]


def test_another_host_asks_before_it_is_looked_up_and_can_be_granted(bench, model, web):
    task = bench.create(tools=["fetch"], hosts=[web.host])
    run = fetches(bench, model, f"http://a.test:{web.port}/1", task)
    assert (run.status, web.looked_up) == ("waiting", [])
    bench.scheduler.approve(run.approvals[0], always=True)
    assert bench.resume(run).status == "succeeded"
    assert fetches(bench, model, f"http://a.test:{web.port}/2", task).steps[1].permit == "grant"
    assert fetches(bench, model, f"http://b.test:{web.port}/3", task).status == "waiting"
    assert web.asked == ["/1", "/2"]


def test_a_sandboxed_task_without_hosts_asks_although_it_is_trusted(bench, model, web):
    run = fetches(bench, model, f"http://a.test:{web.port}/", trusted=True, sandbox=True)
    assert (run.status, web.looked_up) == ("waiting", [])
    bench.scheduler.approve(run.approvals[0])
    assert (bench.resume(run).status, web.looked_up) == ("succeeded", ["a.test"])


@pytest.mark.parametrize("trusted", [False, True])
def test_a_redirect_is_checked_again(bench, model, web, trusted):
    url = f"http://{web.host}/to?http://{web.host}/to?http://b.test:{web.port}/secret"
    run = fetches(bench, model, url, hosts=[web.host], trusted=trusted, sandbox=trusted)
    assert (len(web.asked), web.looked_up) == (2, [])
    assert f"redirects to http://b.test:{web.port}/secret" in model.requests[1].results[0]
    assert run.hosts_refused == [f"b.test:{web.port}"]


@pytest.mark.parametrize("host", ["127.0.0.1", "a.test"])
def test_trust_does_not_open_a_local_address(bench, model, web, host):
    run = fetches(bench, model, f"http://{host}:{web.port}/", trusted=True)
    assert (web.asked, run.hosts_refused) == ([], [f"{host}:{web.port}"])
    assert "local or private address" in model.requests[1].results[0]


def test_a_trusted_task_with_hosts_keeps_to_them(bench, model, web):
    run = fetches(bench, model, f"http://a.test:{web.port}/", trusted=True, sandbox=True, hosts=[web.host])
    assert (run.status, web.looked_up, run.hosts_refused) == ("failed", [], [f"a.test:{web.port}"])


def test_a_server_named_fetch_keeps_its_name(bench, model):
    server = Path(__file__).parents[1] / "support/mcp_server.py"
    bench.configure(f'[mcp.fetch]\ncommand = "{sys.executable}"\nargs = ["{server}"]')
    model.replies(text("done"))
    bench.work(bench.create(tools=["fetch"]))
    assert ["fetch_echo" in model.requests[0].tools, "fetch" in model.requests[0].tools] == [True, False]
