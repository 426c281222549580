"""Questions and replies, on the page and over HTTP."""

import pytest
from playwright.sync_api import expect

from tareas.operations.people import people
from tests.support.model_server.replies import call, text
from tests.support.web import serving
from tests.web.pages.visitor import HOSTILE, Visitor

CHOICES = ["Push to main", "Open a pull request", HOSTILE[:40]]


def asks(question, choices=()):
    return call("ask", {"question": question, "choices": choices})


@pytest.fixture
def database():
    return "sqlite"


def test_answer_two_questions_and_reply_to_the_result_on_a_phone(bench, model, new_tab):
    model.replies(
        asks(f"Shall I push? {HOSTILE}", CHOICES),
        asks("Which day?", ["Monday"]),
        text("It goes out on Tuesday."),
        text("Because you said so."),
    )
    run = bench.work(bench.create(tools=["ask"]))
    token = people.add(bench.ctx, "Ana", "approver").token
    with serving(bench) as served:
        tab = new_tab(base_url=served.url, viewport={"width": 360, "height": 740})

        def update():
            with tab.expect_response(tab.url.partition("#")[0]):
                tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

        tab.goto(f"/login?token={token}&next=/runs/{run.id}")
        expect(tab.locator(".question")).to_have_text(f"Shall I push? {HOSTILE}")
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        tab.get_by_role("button", name="Open a pull request").click()
        expect(tab.locator(".approval .verdict")).to_contain_text("answered by Ana (web)")
        expect(tab.locator(".outcome > .answer")).to_have_text("Open a pull request")

        bench.resume(run)
        tab.reload()
        tab.get_by_label("Another answer").fill("Tuesday")
        expect(tab.get_by_role("button", name="Answer", exact=True)).to_be_enabled()
        tab.get_by_label("Another answer").press("Enter")
        expect(tab.locator(".outcome > .answer")).to_have_text("Tuesday")

        bench.resume(run)
        update()
        expect(tab.locator("#conversation .answer")).to_have_text(["Open a pull request", "Tuesday"])
        tab.get_by_label("Reply").fill("Why Tuesday?")
        tab.get_by_label("Reply").blur()
        update()
        tab.get_by_role("button", name="Send reply").click()
        expect(tab.locator(".said .prose")).to_have_text("Why Tuesday?")

        bench.resume(bench.scheduler.runs()[0])
        update()
        expect(tab.locator("#thread :is(.markdown, .said .prose)")).to_have_text(
            ["It goes out on Tuesday.", "Why Tuesday?", "Because you said so."]
        )


def test_a_draft_survives_until_its_reply_has_arrived_once(bench, model, new_tab):
    model.replies(text("Two disks."), text("The first."), text("Since Monday."))
    report = bench.work(bench.create())
    with serving(bench) as served:
        tab = new_tab(base_url=served.url, viewport={"width": 360, "height": 740})
        box, send = tab.get_by_label("Reply"), tab.get_by_role("button", name="Send reply")
        tab.goto(f"/login?token={served.token}&next=/runs/{report.id}")
        box.fill("Which\none?")
        tab.reload()
        expect(box).to_have_value("Which\none?")

        tab.route("**/runs/*", lambda route: route.fulfill(status=502, body="Bad gateway"))
        with tab.expect_navigation():
            send.click()
        tab.unroute("**/runs/*")
        tab.go_back()
        expect(box).to_have_value("Which\none?")

        send.click()
        expect(tab.locator(".said")).to_be_in_viewport()
        expect(send).to_be_disabled()
        expect(box).to_have_value("")
        bench.resume(bench.scheduler.runs()[0])
        tab.go_back()
        expect(tab.locator("#thread .markdown")).to_have_text(["Two disks.", "The first."])
        expect(box).to_have_value("")

        box.fill("Since when?")
        send.click()
        expect(tab.locator(".said")).to_have_count(2)
        last, middle, first = bench.scheduler.runs()
        assert (last.reply_to, middle.reply_to) == (middle.id, first.id)


def test_run_again_is_never_where_cancel_was(bench, new_tab):
    task = bench.create()
    with serving(bench) as served:
        for width in (360, 1200):
            tab = new_tab(base_url=served.url, viewport={"width": width, "height": 740})
            tab.goto(f"/login?token={served.token}&next=/runs/{bench.scheduler.run(task).id}")
            pressed = (cancel := tab.get_by_role("button", name="Cancel run")).bounding_box()
            cancel.click()
            again = tab.get_by_role("button", name="Run again").bounding_box()
            assert again["y"] > pressed["y"] + pressed["height"] or again["x"] + again["width"] < pressed["x"]


def test_wrong_and_repeated_answers_and_replies_change_nothing(bench, model):
    model.replies(asks("Push?", ["Yes"]), asks("Tag?"), text("Done."))
    run = bench.work(bench.create(tools=["ask"]))
    viewers_token = people.add(bench.ctx, "Ana", "viewer").token
    with serving(bench) as web, web.client(web.token) as api, web.client() as other:
        person, viewer = Visitor(api), Visitor(other)
        person.open(f"/login?token={web.token}")
        page = viewer.open(f"/login?token={viewers_token}")
        assert "Push?" in page.text and "Waiting for an approver" in page.text and "Decline" not in page.text

        [question] = bench.scheduler.approvals()
        assert [person.decide(question, "answer", **typed).status for typed in ({}, {"choice": "1"})] == [
            400
        ] * 2
        assert person.decide(question, "approve").status == 409
        assert api.post(f"/api/runs/{run.id}/reply", json={"text": "Well?"}).status_code == 409
        answers = [
            api.post(f"/api/approvals/{question.id}/answer", json={"text": t}) for t in (" ", "No", "Yes")
        ]
        assert [answer.status_code for answer in answers] == [422, 200, 409]
        assert answers[1].json()["answer"] == "No"

        bench.resume(run)
        declined = person.decide(bench.scheduler.approvals()[0], "deny", text="Not today")
        assert "declined by token holder (web): Not today" in declined.text

        bench.resume(run)
        page = person.open(f"/runs/{run.id}")
        assert "Declined by token holder" in page.text
        refused = person.submit(page, run.id, text="x" * 20_001)
        assert (refused.status, "x" * 20_001 in refused.text) == (400, True)
        forms = (page, page, person.open(f"/runs/{run.id}"))
        assert len({person.submit(form, run.id, text="Why?").url for form in forms}) == 1
        sent = {"json": {"text": "And then?"}, "headers": {"Idempotency-Key": "once"}}
        first, again = (api.post(f"/api/runs/{run.id}/reply", **sent) for _ in range(2))
        assert (first.status_code, first.json()["reply_to"]) == (202, run.id)
        assert first.headers["location"] == again.headers["location"]
        assert len(bench.scheduler.runs()) == 3
