"""The pages for people, the audit trail and a webhook."""

import html
import json
import re
import subprocess

import pytest

from tareas.operations.people import people
from tests.support.servers import need


@pytest.fixture(autouse=True)
def _nobody_stays(home):
    yield
    home.sql("DELETE FROM people")


def commands(page):
    return [
        html.unescape(text) for text in re.findall('<pre class="command"><code>(.*?)</code>', page.source)
    ]


def test_a_person_is_added_changed_and_removed(home, person):
    refused = person.submit(person.open("/people"), "/people", name="José O'Neil", role="admin", slack="jose")
    assert (refused.status, "expected a member id" in refused.text) == (400, True)
    [token] = commands(person.submit(refused, "/people", slack=""))
    assert people.with_token(home.ctx, token).role == "admin"
    page = person.open("/people")
    assert token not in page.source

    [(address, fields)] = [form for form in page.forms.items() if "/people/" in form[0]]
    shown = {"proof": fields["proof"], "role": "admin", "shown-role": "admin"}
    people.edit(home.ctx, "José O'Neil", {"role": "viewer"})
    person.client.post(address, data=shown | {"telegram": "42"})
    assert [(each.role, each.telegram) for each in people.listing(home.ctx)] == [("viewer", "42")]

    [new] = commands(person.submit(page, address, change="token"))
    assert people.with_token(home.ctx, new) and not people.with_token(home.ctx, token)
    assert "Nobody has a name yet" in person.submit(page, address, change="remove").text
    assert "Person removed" in person.open("/audit").text


def test_the_audit_trail_shows_an_edit_old_and_new(home, person):
    task = home.create("Old words", name="Brief")
    home.create(name="Other")
    home.scheduler.edit(task, prompt="New <b>words", max_steps=3)
    [address] = [link for link in person.open(f"/tasks/{task.id}").links() if "/audit" in link]
    shown = person.open(address).text
    assert "prompt WasOld words NowNew <b>words" in shown and "max_steps Wasthe default Now3" in shown
    assert "Other" not in shown and "Other" in person.open("/audit").text


def test_the_curl_line_starts_a_run_also_with_events_and_a_senders_secret(home, person):
    need("curl", "apt install curl")

    def input_sent_by(page):
        run = json.loads(
            subprocess.check_output(["sh", "-c", commands(page)[-1]], env={"PATH": home.env["PATH"]})
        )
        return home.scheduler.log(run["id"]).input

    page = person.submit(person.open(f"/tasks/{home.create().id}"), "/webhook")
    assert input_sent_by(page) == "the input" and "$TAREAS_INPUT_FILE" in page.text
    short = person.submit(page, "/webhook", change="secret", secret="too short")
    assert (short.status, "expected 16 to" in short.text, "too short" in short.source) == (400, True, False)
    person.submit(page, "/webhook", change="secret", secret="the sender's $own secret")
    page = person.submit(page, "/webhook", change="events", events="issues.opened, Push Hook,")
    assert commands(page)[1] == "the sender's $own secret" and "run: issues.opened, Push Hook." in page.text
    assert input_sent_by(page) == '{"type": "issues.opened"}'
    assert "Every delivery starts a run" in person.submit(page, "/webhook", change="events", events="").text
