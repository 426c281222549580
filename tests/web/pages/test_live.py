"""The script that keeps a page up to date. The tab's clock moves only when a test moves it."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.support.site import now
from tests.web.pages.visitor import HOSTILE, ask, end, status_of

PHONE = {"width": 375, "height": 1400}


@pytest.fixture
def tab(new_tab, served):
    opened = new_tab(base_url=served.url, viewport=PHONE)
    opened.goto(f"/login?token={served.token}")
    opened.clock.install()
    opened.clock.pause_at(now() + timedelta(hours=1))
    return opened


def card(tab, approval):
    return tab.locator(f"#approval-{approval.id}")


def button(tab, approval, label):
    return card(tab, approval).get_by_role("button", name=label)


def update_until(tab, locator):
    tab.clock.fast_forward(3000)
    expect(locator).to_be_attached()


def test_an_update_moves_no_button_and_wipes_nothing_typed(home, tab):
    first, second = ask(home, "echo first"), ask(home, "echo second")
    tab.goto("/")
    card(tab, second).get_by_text("The prompt").click()
    reason = card(tab, second).get_by_label("Reason for denying")
    reason.fill("Half a thou")
    place = button(tab, second, "Approve").bounding_box()

    home.scheduler.deny(first.id)
    third = ask(home, "echo third")
    update_until(tab, card(tab, third))
    expect(card(tab, first)).to_contain_text("denied by")

    assert button(tab, second, "Approve").bounding_box() == place
    assert card(tab, third).bounding_box()["y"] > place["y"]
    expect(reason).to_be_focused()
    expect(reason).to_have_value("Half a thou")


def test_a_button_that_has_just_appeared_ignores_a_tap(home, tab):
    tab.goto("/")
    approval = ask(home)
    update_until(tab, card(tab, approval))
    sent = []
    tab.on("request", lambda request: request.method == "POST" and sent.append(request.post_data))
    button(tab, approval, "Approve").click(force=True)
    tab.clock.fast_forward(1000)
    button(tab, approval, "Deny").click()
    expect(card(tab, approval)).to_contain_text("denied by")
    assert ["decision=deny" in body for body in sent] == [True]


def test_a_button_that_has_just_moved_is_disabled_for_a_moment(home, tab):
    for command in ("echo first", "echo second"):
        home.scheduler.approve(ask(home, command).id, always=True)
    tab.goto("/grants")
    home.scheduler.revoke(home.scheduler.grants()[0].id)
    tab.clock.fast_forward(3000)
    expect(tab.locator(".command")).to_have_text(["echo second"])
    expect(tab.get_by_role("button", name="Revoke")).to_be_disabled()
    tab.clock.fast_forward(1000)
    expect(tab.get_by_role("button", name="Revoke")).to_be_enabled()


def test_a_second_tap_does_not_reach_the_next_command(home, tab):
    first, second = ask(home, "echo first"), ask(home, "echo second")
    tab.goto("/approvals")
    place, next_place = (button(tab, each, "Approve").bounding_box() for each in (first, second))
    tab.mouse.click(place["x"] + 20, place["y"] + 20)
    expect(card(tab, first)).to_contain_text("approved by")
    expect(tab).to_have_title("(1) Approvals · Tareas")
    assert button(tab, second, "Approve").bounding_box() == next_place
    assert status_of(home, second) == "pending"


def test_the_keyboard_can_approve_and_enter_in_the_reason_denies(home, tab):
    first, second = ask(home), ask(home)
    tab.goto("/")
    for key in ("Tab", "Enter", "Tab", "Tab", "Tab"):
        tab.keyboard.press(key)
    expect(button(tab, first, "Approve")).to_be_focused()
    tab.keyboard.press("Enter")
    expect(card(tab, first)).to_contain_text("approved by")
    card(tab, second).get_by_label("Reason for denying").fill("Too risky")
    tab.keyboard.press("Enter")
    expect(card(tab, second)).to_contain_text("denied by token holder (web): Too risky")


def test_a_refused_answer_is_explained_on_its_card(home, tab):
    approval = ask(home)
    tab.goto("/")
    home.scheduler.edit(approval.task_id, prompt="Something else")
    button(tab, approval, "Always").click()
    expect(card(tab, approval).get_by_role("alert")).to_contain_text("approved once but not always")
    assert status_of(home, approval) == "pending"


def test_a_list_updates_around_a_half_typed_search(home, tab):
    home.create(name="Old")
    tab.goto("/tasks")
    tab.get_by_role("searchbox").fill("hal")
    home.create(name="New")
    update_until(tab, tab.get_by_role("link", name="New", exact=True))
    expect(tab.get_by_role("searchbox")).to_have_value("hal")
    expect(tab.locator(".tasks .name")).to_have_text(["Old", "New"])


def test_a_page_that_cannot_update_says_so(tab):
    tab.goto("/")
    tab.context.set_offline(True)
    tab.clock.fast_forward(3000)
    expect(tab.locator("#connection")).to_contain_text("cannot be reached")
    tab.context.set_offline(False)
    tab.context.clear_cookies()
    tab.clock.fast_forward(3000)
    expect(tab.locator("#connection")).to_contain_text("logged out")


def test_no_page_is_wider_than_a_phone(home, tab):
    long = "W" * 100
    task = home.create(long * 3, name=long + HOSTILE, schedule="hourly", workdir=f"/{long}")
    run = end(home, task, "failed", reason=long, output=long)
    home.scheduler.approve(ask(home, long, task=home.create(name=long)).id, always=True)
    approval = ask(home, long * 3, task=task, reason=long)
    own = [f"/tasks/{task.id}", f"/tasks/{task.id}/edit", f"/runs/{run.id}", f"/approvals/{approval.id}"]
    for path in ("/", "/tasks", "/results", "/runs", "/grants", "/health", *own):
        tab.goto(path)
        assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path


def test_the_colours_follow_the_system(tab):
    brightness = "getComputedStyle(document.documentElement).backgroundColor.match(/\\d+/)[0]"
    assert int(tab.evaluate(brightness)) > 200
    tab.emulate_media(color_scheme="dark")
    assert int(tab.evaluate(brightness)) < 50
