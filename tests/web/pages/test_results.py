"""The Inbox, a run's page and its files."""

import base64
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tareas.operations.runs import inbox
from tareas.store.runs import files
from tests.support.model_server import call, terminal, text
from tests.support.site import now
from tests.support.web import serving
from tests.web.pages.visitor import Visitor, end

PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")


def test_the_inbox_is_in_the_order_of_arrival_and_filters_by_task(site):
    slow, quick = site.create(name="slow"), site.create(name="quick")
    first, *later = [end(site, task, output="Done").id for task in (slow, quick, quick, quick)]
    site.sql("UPDATE runs SET finished_at = :at", at=now() - timedelta(hours=1))
    site.sql("UPDATE runs SET finished_at = :at WHERE id = :id", at=now(), id=first)
    page = inbox.results(site.ctx, limit=2)
    rest = inbox.results(site.ctx, limit=2, cursor=page.next_cursor)
    assert [report.run.id for report in page.items + rest.items] == [first, *reversed(later)]
    site.scheduler.delete(slow)
    assert [report.run.id for report in inbox.results(site.ctx, limit=5, task="slow").items] == [first]


@pytest.mark.parametrize("database", ["sqlite"])
def test_a_runs_page_says_each_thing_once_and_names_what_is_missing(bench, model):
    model.replies(text("All **backed** up"))
    failed = bench.work(bench.create(trusted=True, verify="echo no-$((6*7)); false"))
    queued = bench.scheduler.run(bench.create(queue="gpu"))
    with serving(bench) as served, served.client() as client:
        client.get("/login", params={"token": served.token})
        for path in (f"/runs/{failed.id}", "/results"):
            page = Visitor(client).open(path).text
            assert "The verify command printed no-42 The agent said All backed up" in page
            assert (page.count("no-42"), page.count("backed")) == (1, 1)
        page = Visitor(client).open(f"/runs/{queued.id}").text
        assert "No beat is running" in page and 'No worker serves the queue "gpu"' in page


@pytest.mark.parametrize("database", ["sqlite"])
def test_a_requests_page_shows_the_result_as_the_runs_page_does(bench, model):
    model.replies(terminal("echo a,1 > r.csv"), call("attach", {"path": "r.csv"}), text("All **backed** up"))
    task = bench.create(tools=["attach"], verify="expr 1 / 0", allow=["expr *"])
    [request] = (run := bench.work(task)).approvals
    bench.scheduler.approve(request)
    bench.resume(run)
    with serving(bench) as served, served.client() as client:
        page = Visitor(client).open(f"/login?token={served.token}&next=/approvals/{request.id}")
    assert re.search("The verify command printed expr: .* The agent said All backed up", page.text)
    assert f"{served.url}/runs/{run.id}/files/r.csv" in page.links()


@pytest.mark.parametrize("database", ["sqlite"])
def test_an_open_page_shows_output_as_it_comes_and_keeps_it_after_a_cancel(bench, marker, new_tab):
    prompt = f"$ echo first-2; until test -e {marker}; do sleep 0.05; done; echo then-3; sleep 600"
    run = bench.scheduler.run(bench.create(prompt, model="script", trusted=True))
    with serving(bench) as served, ThreadPoolExecutor() as pool:
        tab = new_tab(base_url=served.url, viewport={"width": 375, "height": 667})
        tab.goto(f"/login?token={served.token}&next=/runs/{run.id}")
        pool.submit(bench.carry_on, attempt := bench.claim(run))
        try:
            expect(tab.locator(".action-step .output")).to_have_text("first-2")
            marker.touch()
            expect(tab.locator(".action-step .output")).to_have_text("first-2 then-3")
            tab.get_by_role("button", name="Cancel run").click()
            expect(tab.locator("#result")).to_contain_text("Cancelled")
            expect(tab.locator("#run .output")).to_have_text("first-2 then-3")
        finally:
            attempt.lease.stop()


def test_the_inbox_stands_still_is_searched_and_marks_what_was_read(home, served, new_tab):
    task = home.create(name="Disk check")
    for output in ("Filler. " * 200 + "The volume is nearly full.", "All is well."):
        end(home, task, output=output)
    tab = new_tab(base_url=served.url, viewport={"width": 360, "height": 740})
    tab.goto(f"/login?token={served.token}&next=/results")
    rows, unread = tab.locator(".inbox > li"), tab.locator(".inbox > .unread")
    places = [row.bounding_box() for row in rows.all()]
    end(home, task, output="Newer.")
    tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(tab.get_by_role("link", name="Show 1 new result")).to_be_in_viewport()
    assert [row.bounding_box() for row in rows.all()] == places

    tab.get_by_role("button", name="Mark all read").click()
    expect(rows).to_have_count(3)
    expect(unread).to_contain_text(["Newer."])
    unread.locator(".cover").click()
    expect(tab.locator("#result")).to_contain_text("Newer.")
    tab.go_back()
    expect(rows).to_have_count(3)
    expect(unread).to_have_count(0)

    tab.get_by_label("Search results").fill("VOL full")
    tab.get_by_text("Task and dates").click()
    tab.get_by_label("Task", exact=True).fill("check dis")
    tab.get_by_role("button", name="Search").click()
    expect(tab.locator(".inbox mark")).to_have_text(["volume"])
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_latest_results_of_the_overview_stand_still_too(home, served, new_tab):
    task = home.create(name="Disk check")
    tab = new_tab(base_url=served.url, viewport={"width": 360, "height": 740})
    tab.goto(f"/login?token={served.token}")
    rows, offer = tab.locator(".inbox > li"), tab.get_by_role("link", name="Show 1 new result")
    for output, shown in (("First.", rows), ("Second.", offer)):
        end(home, task, output=output)
        tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(shown).to_be_visible()
    expect(rows).to_have_text([re.compile("First")])
    offer.click()
    expect(rows).to_contain_text(["Second.", "First."])


def test_on_a_phone_tables_scroll_images_show_and_files_download(home, served, new_tab):
    row = "|" + " Quarterly |" * 12
    run = end(home, home.create(), output=f"{row}\n{'|--:' * 12}|\n{row}\n\n![The dot](./out/dot.gif)")
    log = end(home, home.create(), "failed", output="\n".join(f"line  {number}" for number in range(200)))
    home.sql("UPDATE runs SET model = 'script' WHERE id = :id", id=log.id)
    with home.ctx.db.write() as tx:
        files.put(tx, run.id, "dot.gif", PIXEL)
        files.put(tx, run.id, "año #1?.html", b"<script>window.hacked=1</script>")
    tab = new_tab(viewport={"width": 360, "height": 740})
    tab.goto(f"{served.url}/login?token={served.token}")
    tab.goto(f"{served.url}/runs/{log.id}")
    frame, lines = (tab.locator(part).bounding_box() for part in ("#result pre", "#result samp"))
    assert lines["y"] < frame["y"] and lines["y"] + lines["height"] <= frame["y"] + frame["height"]
    tab.goto(f"{served.url}/runs/{run.id}")
    assert tab.locator("#result td").count() == 12
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    assert tab.locator("#result img").evaluate("image => image.naturalWidth") == 1
    assert tab.locator("#result .wide").evaluate("table => (table.scrollLeft = 200, table.scrollLeft)") == 200
    with tab.expect_download() as download:
        tab.get_by_role("link", name="The dot", exact=True).click()
    assert download.value.path().read_bytes() == PIXEL
    with tab.expect_download() as download:
        tab.get_by_text("año #1?.html").click()
    assert download.value.path().read_bytes().startswith(b"<script>")
    with served.client(served.token) as client:
        reply = client.get(f"/api/runs/{run.id}/files/a%C3%B1o%20%231%3F.html")
        assert reply.headers["content-type"] == "application/octet-stream"
        assert reply.headers["content-disposition"].startswith("attachment;")
        assert client.get(f"/api/runs/{run.id}/files/%00").status_code == 404
