"""A request's card on a phone, while things change around it."""

import pytest
from playwright.sync_api import expect

from tests.web.pages.visitor import ask, status_of


@pytest.fixture
def phone(new_tab, served):
    tab = new_tab(viewport={"width": 375, "height": 667})
    tab.goto(f"{served.url}/login?token={served.token}")
    return tab


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def test_an_edit_shows_on_an_open_card_which_can_run_the_new_task(home, served, phone):
    request = ask(home, "systemctl restart web", reason="Restart the service")
    home.sql(
        "UPDATE approvals SET agent_words = 'The worker has leaked 3 GB since Tuesday, and answers nothing.'"
    )
    home.sql("UPDATE runs SET attempt = 1")
    phone.goto(f"{served.url}/approvals")
    expect(phone.locator(".words")).to_contain_text("leaked 3 GB")
    home.scheduler.edit(request.task_id, prompt="Only report")
    expect(phone.locator(".edited")).to_contain_text("has been edited")
    press(phone, "Run as it is now")
    expect(phone.locator(".outcome")).to_contain_text("to start the edited task")
    assert [run.status for run in home.scheduler.runs()] == ["queued", "cancelled"]


def test_a_denial_for_a_time_keeps_its_reason_and_can_be_ended(home, served, phone):
    ask(home)
    phone.goto(f"{served.url}/approvals")
    phone.get_by_label("Reason for denying").fill("only on staging")
    press(phone, "Approve")
    expect(phone.locator(".problem")).to_be_in_viewport(ratio=1)
    phone.get_by_text("Ask less often").click()
    phone.get_by_label("do not ask about this for").select_option("8h")
    press(phone, "Deny for so long")
    expect(phone.locator(".outcome")).to_contain_text("will not ask about it again")
    expect(phone.locator(".outcome")).to_contain_text("only on staging")
    press(phone, "Let it ask again")
    expect(phone.locator(".outcome")).not_to_contain_text("will not ask")


def test_a_bad_rule_and_one_that_falls_short_are_in_sight_and_a_revoked_one_is_not_claimed(
    home, served, phone
):
    request = ask(home, "df -h")
    phone.goto(f"{served.url}/approvals")
    phone.get_by_text("Ask less often").click()
    phone.get_by_label("Rules, one a line").fill("df | wc")
    press(phone, "Grant these rules")
    expect(phone.locator(".problem")).to_be_in_viewport(ratio=1)
    assert status_of(home, request) == "pending"
    phone.get_by_label("Rules, one a line").fill("df -k")
    press(phone, "Grant these rules")
    expect(phone.get_by_text("The same command would ask again")).to_be_in_viewport(ratio=1)
    home.scheduler.revoke(home.scheduler.grants()[0].id)
    expect(phone.locator(".outcome")).to_contain_text("has ended")


def test_without_the_script_typed_text_is_kept(home, person):
    request = ask(home)
    for typed in ({"reason": "only on staging"}, {"rules": "df *"}):
        page = person.decide(request, "approve", **typed)
        [fields] = (form for address, form in page.forms.items() if address.endswith(request.id))
        assert "Nothing was done" in page.text and typed.items() <= fields.items()
    assert status_of(home, request) == "pending"

    home.sql("""UPDATE approvals SET kind = 'question', choices = '["Yes", "No"]'""")
    person.submit(person.open(f"/approvals/{request.id}"), request.id, choice="0", text="but only staging")
    assert home.sql("SELECT answer FROM approvals")[0].answer == "Yes\nbut only staging"
