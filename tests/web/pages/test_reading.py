from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import event

from benchmarks import pages as benchmark
from tareas.operations.runs import inbox
from tareas.store.ledger import daily_totals
from tareas.store.runs.search import Search
from tareas.text.money import dollars
from tareas.web.pages import PAGES, charts, wording
from tests.web.pages.visitor import HOSTILE, ask, end


def spend(site, task, **amounts):
    with site.ctx.db.write() as tx:
        daily_totals.add(tx, task.id, **amounts)


def test_stored_text_is_text_on_every_page_and_nothing_comes_from_elsewhere(home, person, served):
    nasty = f"{HOSTILE}\u202e"
    task = home.create(nasty, name=nasty, verify=nasty, workdir=f"/{nasty}")
    ended = end(home, task, "failed", reason=nasty, output=nasty)
    home.scheduler.approve(ask(home, nasty, task=home.create(name=nasty, schedule="hourly")).id, always=True)
    approval = ask(home, nasty, task=task, reason=nasty)
    ids = {"approvals": approval.id, "tasks": task.id, "runs": ended.id, "recipes": "page"}
    pages = [path for path in PAGES if not path.endswith(("{name}", "/diff"))]
    paths = {path.format(id=ids.get(path.split("/")[1])) for path in pages} | {"/results?q=hacked"}
    without_tasks = {"/health", "/tasks/preview", "/people", "/recipes", "/recipes/page"}
    for path in {*paths, f"/runs/{approval.run_id}"} - without_tasks:
        page = person.open(path)
        assert (page.status, f"{HOSTILE}\\u202e" in page.text) == (200, True), path
        assert "\u202e" not in page.source or path.endswith("/edit"), path
        assert not [tag for tag, given in page.tags if {"onerror", "style"} & given.keys()], path
        assert all(given.get("src") for tag, given in page.tags if tag == "script"), path
        assert all(link.startswith(served.url) for link in page.links()), path


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("/", "tareas up"),
        ("/approvals", "Add a channel"),
        ("/grants", "Answer a request with Always"),
        ("/tasks", "Press New task"),
        ("/results", "press Run now"),
        ("/runs", "press Run now"),
        ("/health", "tareas worker"),
    ],
)
def test_an_empty_page_says_what_to_do_next(person, path, advice):
    assert advice in person.open(path).text


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/nowhere", 404, "no page at this address"),
        ("/tasks/%00", 404, "No task matches"),
        ("/runs/abc", 404, "No run matches"),
        ("/approvals/abc", 404, "No approval matches"),
        ("/results?task=nobody", 404, "No task matches"),
        ("/spend?days=0", 400, "from 1 to 3650"),
        ("/spend?until=31/03", 400, "expected a date"),
        ("/runs?status=fine", 400, "expected one of"),
        ("/results?cursor=x", 400, "cursor"),
    ],
)
def test_a_wrong_address_gets_a_page_that_names_the_cause(person, path, status, cause):
    page = person.open(path)
    assert (page.status, cause in page.text) == (status, True)


def test_the_inbox_has_answers_and_failures_but_not_quiet_runs(home, person):
    end(home, home.create(name="Talker"), output="Three new items")
    end(home, home.create(name="Breaker"), "failed", reason="The disk is gone")
    end(home, home.create(name="Silent"), quiet=True)
    inbox = person.open("/results").text
    assert inbox.index("The disk is gone") < inbox.index("Three new items") and "Silent" not in inbox
    assert "Nothing to report" in person.open("/runs").text
    assert "Talker" not in person.open("/runs?status=failed").text


def test_an_unknown_price_is_never_shown_as_zero(home, person):
    task = home.create()
    run = end(home, task, output="done", tokens=900, cost=None)
    spend(home, task, tokens=900, unpriced=1)
    for path in ("/", f"/tasks/{task.id}", f"/runs/{run.id}", "/runs"):
        text = person.open(path).text.partition("Day by day")[0]
        assert "unknown" in text and "$0" not in text, path
    spend(home, task, tokens=100, cost=0.25)
    assert "Spend $0.25 + unknown" in person.open("/").text


def test_health_links_to_flower(person):
    assert "http://127.0.0.1:5555" in person.open("/health").links()


def test_amounts_and_lengths_read_naturally():
    amounts = [dollars(cost) for cost in (0, 0.00001, 0.0123, 1234.5)]
    assert amounts == ["$0.00", "under $0.0001", "$0.0123", "$1,234.50"]
    lengths = [wording.span(timedelta(seconds=seconds)) for seconds in (0.02, 2.5, 61, 3605, 90_000)]
    assert lengths == ["20 ms", "2.5 s", "1 min 1 s", "1 h", "1 d 1 h"]


def test_the_timelines_hours_follow_a_clock_change():
    ticks = charts.ticks(datetime(2026, 3, 28, 22, tzinfo=UTC), ZoneInfo("Europe/Madrid"))
    assert [(round(x * 0.24), label) for x, label in ticks[:3]] == [(1, "00:00"), (4, "04:00"), (8, "08:00")]


def test_the_benchmark_opens_every_page(database, capsys):
    benchmark.measure(database, tasks=100, runs=200, repeats=1)
    assert len(capsys.readouterr().out.splitlines()) == 2 + len(benchmark.pages(100, 200))


@pytest.mark.parametrize(("task", "index"), [(None, "runs_results"), (True, "runs_results_of_task")])
def test_the_inbox_does_not_read_through_quiet_runs(sqlite_site, task, index):
    sent = []
    event.listen(sqlite_site.ctx.db.engine, "before_cursor_execute", lambda *call: sent.append(call[2:4]))
    wanted = Search(since=datetime(2020, 1, 1, tzinfo=UTC), until=datetime(2021, 1, 1, tzinfo=UTC))
    inbox.results(sqlite_site.ctx, wanted, limit=5, cursor="1-1", task=task and sqlite_site.create().id)
    [(statement, values)] = [call for call in sent if "NOT quiet" in call[0]]
    with sqlite_site.ctx.db.read() as tx:
        plan = str(tx.connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", values).all())
    assert f"{index} " in plan and "TEMP B-TREE" not in plan
