import pytest

from tests.support.changes import SECRET, a_fix, a_long_one, ask_to_apply, diff_of, file, record
from tests.support.model_server import Scripted, call
from tests.support.web import serving
from tests.web.pages.visitor import HOSTILE


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def served(bench):
    with serving(bench) as served:
        yield served


def decisions(page):
    return {given["value"] for _, given in page.tags if given.get("name") == "decision"}


def test_the_request_and_then_the_run_show_the_diff(bench, served, person):
    asked = ask_to_apply(bench, diff := a_fix())
    page = person.open(f"/runs/{asked.run_id}")
    assert page.text.index("3 files, +3 -2") < page.text.index("runs later: CI") < page.text.index("+b = 3")
    assert page.text.count(r"+b = 3 # \u202e\x1b[2K<b>") == 1 and SECRET not in page.source
    assert decisions(page) == {"approve", "deny"}
    [patch] = (link for link in page.links() if "/diff?" in link)
    assert person.client.get(patch).text == diff.patch
    person.decide(asked, "approve")
    record(bench, asked.run_id, diff, "not_applied", "You changed app.py.")
    text = person.open(f"/runs/{asked.run_id}").text
    assert "Changes not applied You changed app.py." in text and "+b = 3" in text
    answer = person.client.get(
        f"/api/runs/{asked.run_id}/diff", headers={"Authorization": f"Bearer {served.token}"}
    )
    assert (answer.json()["patch"], answer.json()["digest"]) == (diff.patch, asked.digest)


def test_an_edit_is_shown_with_its_diff_and_no_lasting_grant(bench, model, person):
    model.replies(call("write_file", {"path": "a.txt", "content": "Hello\n"}), Scripted("Done."))
    run = bench.work(bench.create(tools=["edit"]))
    page = person.open(f"/runs/{run.id}")
    assert "+Hello" in page.text and decisions(page) == {"approve", "rest_of_run", "deny", "deny_for"}
    person.decide(run.approvals[0], "approve")
    page = person.open(f"/runs/{bench.resume(run).id}")
    assert "write_file a.txt" in page.text and "not applied" not in page.text


def test_a_long_one_is_approved_only_where_it_is_shown(bench, person):
    asked = ask_to_apply(bench, a_long_one())
    listed, own = person.open("/approvals"), person.open(f"/approvals/{asked.id}")
    assert decisions(listed) == {"deny"} and "Read the diff" in listed.text
    assert decisions(own) == {"approve", "deny"} and own.text.count("+line ") == 3000


def test_hostile_text_stays_text_and_fits_a_phone(bench, served, new_tab):
    edit = (f"{'deep/' * 30}{HOSTILE}", None, file(f"{HOSTILE}\n{' ' * 500}rm -rf ~\n{'x' * 2000}\n"))
    asked = ask_to_apply(bench, diff_of(edit, ("link", None, file(HOSTILE * 3, 0o120000))))
    tab = new_tab(viewport={"width": 375, "height": 700})
    tab.goto(f"{served.url}/login?token={served.token}")
    tab.goto(f"{served.url}/approvals/{asked.id}")
    assert tab.locator(".hunks ins", has_text="rm -rf").count() == 1
    assert tab.evaluate("window.hacked") is None
    wider = "parts => parts.filter(part => part.scrollWidth > part.clientWidth + 1).length"
    assert tab.locator("html, .hunks pre > *, .changed li").evaluate_all(wider) == 0
