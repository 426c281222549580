"""A browser, the web server, beat and a worker together."""

import re
from unittest import mock

import pytest
from playwright.sync_api import expect

from tests.support.model_server.replies import terminal, text
from tests.support.servers import free_port, wait_for
from tests.support.web import serving
from tests.web.pages.proxy import nginx
from tests.web.pages.visitor import HOSTILE, status_of


@pytest.fixture
def database():
    return "sqlite"


def test_create_a_task_approve_its_command_and_read_the_result(service, model, new_tab, tmp_path):
    marker = tmp_path / "marker"
    command = f"echo ran >> {marker}; echo '<b>41%</b> used'"
    model.replies(terminal(command, reason="Measure the disk"), text(f"All is well. {HOSTILE}"))
    with serving(service) as served:
        tab = new_tab(base_url=served.url)
        tab.goto(f"/login?token={served.token}")
        tab.get_by_role("link", name="New task").click()
        tab.get_by_role("link", name="Blank").click()
        tab.get_by_label("Name", exact=True).fill(HOSTILE)
        tab.get_by_role("textbox", name="Schedule").fill("0 9 1 1 *")
        expect(tab.locator("#preview")).to_contain_text("January")
        tab.get_by_label("Prompt").fill("Check the disk")
        tab.get_by_text("Messages", exact=True).click()
        tab.get_by_label("Notify", exact=True).fill("inbox")
        tab.get_by_role("button", name="Create task").click()
        expect(tab.get_by_role("heading", level=1)).to_have_text(HOSTILE)

        tab.get_by_role("button", name="Run now").click()
        expect(tab.locator(".approval > .command")).to_have_text(command)
        assert not marker.exists()
        tab.get_by_role("button", name="Approve").click()

        expect(tab.locator("#result")).to_contain_text(f"All is well. {HOSTILE}")
        expect(tab.get_by_label("Output")).to_have_text("<b>41%</b> used")
        expect(tab.locator("#conversation")).to_contain_text("Approved by token holder (web)")
        expect(tab.locator("#deliveries li").last).to_contain_text("inbox sent")
        expect(tab.locator(".facts")).to_contain_text(re.compile(r"\$0\.0.*30 tokens"))
        tab.get_by_role("link", name="Results").click()
        expect(tab.locator(".inbox")).to_contain_text("All is well.")
        tab.get_by_role("link", name="Health").click()
        expect(tab.locator("#parts .pill")).to_have_text(["up"] * 4)
        assert marker.read_text() == "ran\n"


@pytest.mark.parametrize(("prefix", "scripts"), [("", True), ("/tareas", False)])
def test_a_phone_approves_through_nginx_with_tls(service, new_tab, tmp_path, prefix, scripts):
    marker, port = tmp_path / "marker", free_port()
    # Chromium itself takes any name under localhost for loopback.
    public = f"https://tareas.localhost:{port}{prefix}"
    run = service.run_now(service.create(f"$ echo ran >> {marker}", model="script", notify="inbox"))
    approval = service.wait_for_approval(run)
    assert "127.0.0.1" not in str(wait_for(lambda: service.inbox.accepted))
    path = f"/approvals/{approval.id}"
    with (
        mock.patch.dict(service.env, TAREAS_PUBLIC_URL=public),
        serving(service) as served,
        nginx(tmp_path / "nginx", port, served.port, prefix),
    ):
        phone = {"viewport": {"width": 375, "height": 667}, "is_mobile": True, "has_touch": True}
        tab = new_tab(ignore_https_errors=True, java_script_enabled=scripts, **phone)
        tab.goto(public + path)
        tab.get_by_label("Token").fill(served.token)
        tab.get_by_role("button", name="Log in").tap()
        expect(tab).to_have_url(f"{public}/approvals/{approval.id}")
        [cookie] = [cookie for cookie in tab.context.cookies() if cookie["name"] != "tareas-zone"]
        assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Lax")

        # The next notification's link is opened from another site, and needs no second login.
        tab.goto(f"data:text/html,<a href='{public}{path}'>Open</a>")
        tab.get_by_role("link").tap()
        expect(tab.get_by_role("button", name="Approve")).to_be_visible()
        assert (status_of(service, approval), marker.exists()) == ("pending", False)
        tab.get_by_role("button", name="Approve").tap()
        expect(tab.locator(".verdict")).to_contain_text("approved")
    assert service.wait_until_finished(run).status == "succeeded"
    assert marker.read_text() == "ran\n"


def test_a_phone_edits_a_rule_and_approves_the_rest_together(service, model, new_tab):
    model.replies(terminal("echo 12 passed", "wc -c /dev/null", "uname", "pwd"), text("done"))
    run = service.run_now(service.create(allow=["echo *"]))
    first = service.wait_for_approval(run)
    with serving(service) as served:
        tab = new_tab(base_url=served.url, viewport={"width": 375, "height": 667})
        tab.goto(f"/login?token={served.token}")
        tab.goto(f"/approvals/{first.id}")
        expect(tab.locator(".approval > .command")).to_have_count(3)
        card = tab.locator(".approval").first
        expect(card.get_by_label("The end of its output")).to_have_text("12 passed")
        card.get_by_text("Ask less often").click()
        rules, grant = card.get_by_label("Rules"), card.get_by_role("button", name="Grant these rules")
        expect(rules).to_have_value("wc -c /dev/null")
        rules.fill("wc | ls")
        grant.click()
        expect(card.get_by_role("alert")).to_contain_text("write one for each part")
        rules.fill("wc -c *\nawk *")
        grant.click()
        expect(card.locator(".granted")).to_contain_text("can let any code run")
        tab.get_by_role("button", name="Approve all 2").click()
        assert service.wait_until_finished(run).status == "succeeded"
        tab.goto(f"/runs/{run.id}")
        expect(tab.locator("#conversation")).to_contain_text('Allowed by the task: "echo *"')
    assert [grant.command for grant in service.scheduler.grants()] == ["wc -c *", "awk *"]


def test_a_requests_page_follows_its_run_to_the_next_request_and_the_result(bench, model, new_tab):
    model.replies(terminal("echo 41 used"), terminal("echo more"), text("There is room."))
    run = bench.work(bench.create())
    with serving(bench) as served:
        tab = new_tab(base_url=served.url, viewport={"width": 375, "height": 667})
        tab.goto(f"/login?token={served.token}&next=/approvals/{run.approvals[0].id}")
        for number, label in enumerate(("Approve", "Always")):
            card = tab.locator(".approval").nth(number)
            card.get_by_role("button", name=label).click()
            expect(card).to_contain_text("approved by")
            bench.resume(run)
            tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(tab.locator("#sequel")).to_contain_text(re.compile("succeeded.*There is room.*41 used", re.S))
        card.get_by_role("button", name="Undo Always").click()
        expect(card).to_contain_text("has ended")
    assert bench.scheduler.grants() == []
