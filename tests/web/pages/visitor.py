"""A person at the pages, without a browser, and runs for them to look at."""

import re
from datetime import timedelta
from html.parser import HTMLParser
from urllib.parse import urljoin

from tareas.operations.runs import endings
from tareas.store.runs import runs
from tareas.store.tasks import tasks
from tests.support.parking import park
from tests.support.site import now

HOSTILE = '<img src=x onerror="window.hacked=1"></title></textarea><script>window.hacked=1</script>'


class Html(HTMLParser):
    """A response's text, its tags, and what its forms would send."""

    def __init__(self, response):
        super().__init__()
        self.status, self.url, self.source = response.status_code, str(response.url), response.text
        self.tags, self.forms, self._words, self._field = [], {}, [], None
        self.feed(response.text)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.tags.append((tag, given))
        if tag == "form":
            self._form = self.forms[urljoin(self.url, given["action"])] = {}
        elif tag == "input" and (given.get("type") != "checkbox" or "checked" in given):
            self._form[given["name"]] = given.get("value", "")
        elif tag in ("textarea", "select"):
            self._field, self._form[given["name"]] = given["name"], ""
        elif tag == "option" and "selected" in given:
            self._form[self._field] = given["value"]
        self._in_textarea = tag == "textarea"

    def handle_endtag(self, tag):
        self._in_textarea = False

    def handle_data(self, data):
        self._words.append(data)
        if getattr(self, "_in_textarea", False):
            self._form[self._field] = re.sub(r"\r\n?|\n", "\r\n", data.removeprefix("\n"))

    def links(self):
        found = (given.get("href") or given.get("src") for _, given in self.tags)
        return [urljoin(self.url, link) for link in found if link]


class Visitor:
    def __init__(self, client):
        self.client = client

    def open(self, path):
        return Html(self.client.get(path, follow_redirects=True))

    def submit(self, page, ending, **typed):
        """Send the page's one form whose address has this ending."""
        [(address, fields)] = [form for form in page.forms.items() if form[0].endswith(ending)]
        return Html(self.client.post(address, data=fields | typed, follow_redirects=True))

    def decide(self, approval, decision, **typed):
        return self.submit(self.open(f"/approvals/{approval.id}"), approval.id, decision=decision, **typed)


def _claim(tx, run, **values):
    lease = now() + timedelta(hours=1)
    return runs.move(tx, runs.get(tx, run.id), "running", started_at=tx.now, lease_until=lease, **values)


def ask(site, command="df -h", *, task=None, reason=None):
    """Leave a run waiting for approval, as a worker would."""
    task = task or site.create()
    run = site.scheduler.run(task.id)
    with site.ctx.db.write() as tx:
        return park(site, tx, _claim(tx, run), command, reason=reason)


def end(site, task, status="succeeded", *, tokens=0, cost=0, **ending):
    run = site.scheduler.run(task.id)
    with site.ctx.db.write() as tx:
        claimed = _claim(tx, run, tokens=tokens, cost=cost)
        return endings.finish(site.ctx, tx, tasks.get(tx, task.id), claimed, endings.Ending(status, **ending))


def status_of(site, approval):
    return site.sql("SELECT status FROM approvals WHERE id = :id", id=approval.id)[0].status
