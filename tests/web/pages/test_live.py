"""The script that keeps a page up to date. The tab's clock moves only when a test moves it."""

from datetime import timedelta
from itertools import combinations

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


def click_at(tab, place):
    tab.mouse.click(place["x"] + place["width"] / 2, place["y"] + place["height"] / 2)


def test_requests_keep_their_places_through_another_tab_and_back(home, tab):
    first, second, third, fourth = (ask(home, f"echo {number}") for number in range(4))
    tab.set_viewport_size({"width": 375, "height": 667})
    tab.goto("/approvals")
    button(tab, third, "Approve").scroll_into_view_if_needed()
    place = button(tab, third, "Approve").bounding_box()

    other = tab.context.new_page()
    other.goto(f"/approvals/{first.id}")
    other.get_by_role("button", name="Always").click()
    expect(card(other, first)).to_contain_text("always approved")
    for _ in range(2):
        tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(card(tab, first)).to_contain_text("always approved")
    assert button(tab, third, "Approve").bounding_box() == place

    tab.evaluate("location = '/tasks'")
    tab.wait_for_url("**/tasks")
    home.scheduler.deny(second.id)
    tab.go_back()
    expect(card(tab, second)).to_contain_text("denied by")
    tab.clock.fast_forward(1000)
    click_at(tab, place)
    expect(card(tab, third)).to_contain_text("approved by")
    assert status_of(home, fourth) == "pending"


def test_grants_keep_their_places_through_an_update_and_back(home, tab):
    for number in range(4):
        home.scheduler.approve(ask(home, f"echo {number}").id, always=True)
    grants = home.scheduler.grants()
    tab.goto("/grants")
    places = [each.bounding_box() for each in tab.get_by_role("button", name="Revoke").all()]
    home.scheduler.revoke(grants[0].id)
    update_until(tab, tab.locator(f"#grant-{grants[0].id}.settled"))
    click_at(tab, places[1])
    expect(tab.locator(".dialog .command")).to_have_text("echo 1")
    tab.reload()
    expect(tab.locator(".dialog .command")).to_have_text("echo 1")
    tab.go_back()
    expect(tab.locator(".grants .settled")).to_have_count(2)
    assert [each.bounding_box() for each in tab.get_by_role("button", name="Revoke").all()] == places[2:]


def test_a_button_that_was_pushed_to_anothers_place_needs_a_second_press(home, tab):
    first, second = ask(home, "echo first"), ask(home, "echo second")
    tab.set_viewport_size({"width": 1000, "height": 1400})
    tab.goto("/approvals")
    near, far = (button(tab, each, "Approve").bounding_box() for each in (first, second))
    # The page is too short to scroll, and this many lines of output fill the distance between the two.
    lines = round((far["y"] - near["y"] - 55) / 20)
    home.sql(
        "UPDATE approvals SET last_command = 'ls', last_output = :output WHERE id = :id",
        output="\n".join("x" * lines),
        id=first.id,
    )
    update_until(tab, card(tab, first).get_by_label("The end of its output"))
    tab.clock.fast_forward(1000)
    click_at(tab, far)
    expect(tab.locator("#connection")).to_contain_text("the page has moved")
    assert [status_of(home, each) for each in (first, second)] == ["pending"] * 2
    tab.clock.fast_forward(1000)
    button(tab, first, "Approve").click()
    expect(card(tab, first)).to_contain_text("approved by")


def test_a_slow_or_lost_answer_shows_as_sending_and_then_as_what_happened(home, tab):
    approval = ask(home)
    tab.goto("/")
    held = []
    tab.route(
        "**/approvals/*", lambda route: held.append(route) if route.request.post_data else route.fallback()
    )

    def press():
        tab.clock.fast_forward(1000)
        with tab.expect_request("**/approvals/*"):
            button(tab, approval, "Approve").dblclick()
        expect(card(tab, approval)).to_contain_text("Sending…")
        expect(card(tab, approval).get_by_role("button")).to_have_count(0)
        [route] = held
        held.clear()
        return route

    press().abort()
    expect(card(tab, approval).get_by_role("alert")).to_contain_text("has not arrived")

    route = press()
    route.fetch(max_redirects=0)
    tab.context.set_offline(True)
    route.abort()
    expect(card(tab, approval)).to_contain_text("not known whether this arrived")
    expect(tab.locator("#connection")).to_contain_text("cannot be reached")
    tab.context.set_offline(False)
    tab.clock.fast_forward(20_000)
    expect(card(tab, approval)).to_contain_text("approved by")
    expect(card(tab, approval).get_by_role("alert")).to_have_count(0)


def test_an_old_tab_works_after_a_new_login(home, tab, served):
    approval, task = ask(home), home.create(name="Other")
    other = tab.context.new_page()

    def log_in_again():
        tab.context.clear_cookies()
        other.goto("/login")
        other.get_by_label("Token").fill(f" Open {served.url}/login?token={served.token} ")
        other.get_by_role("button", name="Log in").click()
        other.wait_for_url(f"{served.url}/")

    tab.goto("/approvals")
    log_in_again()
    button(tab, approval, "Approve").click()
    expect(card(tab, approval)).to_contain_text("approved by")
    tab.goto(f"/tasks/{task.id}")
    log_in_again()
    tab.get_by_role("button", name="Pause").click()
    expect(tab.get_by_role("button", name="Resume")).to_be_visible()


def test_the_overview_hides_no_remark_and_large_text_breaks_no_navigation(home, tab):
    remark = "Every command or call ended in an error. Timed out: 2 steps. Denied and not run: 1 step."
    end(home, home.create(), output="All done.", reason=remark)
    ask(home)
    tab.goto("/")
    shown = tab.get_by_text(remark)
    expect(shown).to_be_visible()
    assert shown.evaluate("node => node.scrollHeight <= node.clientHeight")

    tab.evaluate("document.documentElement.style.fontSize = '200%'")
    for width in (320, 800):
        tab.set_viewport_size({"width": width, "height": 700})
        boxes = [each.bounding_box() for each in tab.locator(".top a, .top button, #problems").all()]
        assert all(box["x"] + box["width"] <= width for box in boxes)
        for a, b in combinations(boxes, 2):
            sides = (("x", "width"), ("y", "height"))
            assert any(min(a[at] + a[size], b[at] + b[size]) - max(a[at], b[at]) < 1 for at, size in sides)
        assert tab.locator("#sections a").evaluate_all(
            "links => links.every(a => a.scrollWidth < a.clientWidth + 8)"
        )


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
    home.scheduler.edit(approval.task_id, variables={"MODE": "other"})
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
