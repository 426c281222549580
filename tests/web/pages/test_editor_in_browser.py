"""The editor on a phone in Madrid, with a server in UTC."""

from playwright.sync_api import expect

from tests.web.pages.visitor import ask


def test_a_draft_survives_back_a_login_and_the_end_of_its_task(home, served, new_tab):
    tab = new_tab(base_url=served.url, viewport={"width": 375, "height": 667}, timezone_id="Europe/Madrid")
    tab.goto(f"/login?token={served.token}&next=/tasks/new")
    expect(tab.get_by_label("Time zone")).to_have_value("Europe/Madrid")
    for name, text in {"name": "Brief", "schedule": "daily at 9am", "prompt": "First"}.items():
        tab.fill(f"#{name}", text)
    tab.click("#sections >> text=Tasks")
    tab.go_back()
    expect(tab.locator("#prompt")).to_have_value("First")
    expect(tab.locator("#preview")).to_contain_text("09:00")
    tab.get_by_role("button", name="Create task").dblclick()
    expect(tab.locator(".facts")).to_contain_text("09:00 CE")
    [task] = home.scheduler.list()
    assert task.timezone == "Europe/Madrid"
    tab.wait_for_load_state()
    tab.go_back()
    expect(tab.locator("#prompt")).to_have_value("")

    home.scheduler.approve(ask(home, "du -sh /srv", task=task).id, always=True)
    tab.goto(f"/tasks/{task.id}/edit")
    tab.fill("#prompt", "Second")
    tab.fill("#model", "script")
    expect(tab.locator("#ending")).to_contain_text("du -sh /srv")
    tab.context.clear_cookies()
    tab.get_by_role("button", name="Save").click()
    expect(tab.locator(".login")).to_be_visible()
    tab.goto(f"/login?token={served.token}&next=/tasks/{task.id}")
    tab.get_by_role("link", name="Go on editing").click()
    expect(tab.locator("#prompt")).to_have_value("Second")

    home.scheduler.delete(task)
    tab.reload()
    expect(tab.locator("#failure")).to_contain_text("create it again")
    tab.get_by_role("button", name="Create task").click()
    expect(tab.locator("h1")).to_have_text("Brief")
    assert [(made.prompt, made.timezone) for made in home.scheduler.list()] == [("Second", "Europe/Madrid")]


def test_try_runs_the_draft_and_leads_back_to_it(home, served, new_tab):
    task = home.create("Saved")
    tab = new_tab(base_url=served.url, viewport={"width": 375, "height": 667})
    tab.goto(f"/login?token={served.token}&next=/tasks/{task.id}/edit")
    tab.fill("#prompt", "Unsaved")
    tab.get_by_role("button", name="Try").dblclick()
    expect(tab.locator("#trial")).to_contain_text("commands are real")
    [trial] = home.scheduler.runs()
    assert (home.transcript(trial).prompt, home.scheduler.get(task).prompt) == ("Unsaved", "Saved")
    assert home.sql("SELECT detail FROM audit_events WHERE action = 'tried'") == [("unsaved: prompt",)]
    tab.get_by_role("link", name="Back to the editor").click()
    expect(tab.locator("#prompt")).to_have_value("Unsaved")
