"""A kind of request that Tareas does not have works everywhere once its one class exists."""

import pytest

from tareas.cli import main
from tareas.errors import InputError
from tareas.operations.approvals.kinds.kind import Kind
from tareas.store.tasks import tasks
from tareas_workers.effects import gate
from tareas_workers.runs.early_exits import Parked
from tests.support.web import serving
from tests.web.pages.visitor import Visitor

pytestmark = pytest.mark.parametrize("kind", ["telegram"])


class Rename(Kind, name="rename"):
    asks, heading, label = "wants to be called", "asks for a new name", "New name"
    effect = "The task gets this name."
    approved = "Approved. {task} is renamed."

    def apply(self, ctx, tx, task, proposal):
        tasks.change(tx, task.id, name=self.approval.command)


@pytest.fixture
def asked(chat):
    bench = chat.bench
    run = bench.scheduler.run(bench.create(name="old", trusted=True).id)
    proposal = gate.Proposal(gate.StepKey(1, 1), "tool", gate.Action("rename", "shiny"))
    with pytest.raises(Parked):
        gate.admit(bench.claim(run), proposal, str)
    [approval] = bench.scheduler.approvals()
    return approval


def took_effect(bench, approval):
    run = bench.scheduler.get_run(approval.run_id)
    return (bench.scheduler.get(approval.task_id).name, run.status) == ("shiny", "queued")


def test_on_the_page(chat, asked):
    with serving(chat.bench) as served, served.client() as client:
        client.get("/login", params={"token": served.token})
        person = Visitor(client)
        page = person.open(f"/runs/{asked.run_id}")
        for words in ("asks for a new name", "shiny", "The task gets this name.", "New name waiting"):
            assert words in page.text
        decisions = {given["value"] for _, given in page.tags if given.get("name") == "decision"}
        assert decisions == {"approve", "deny"}
        person.decide(asked, "approve")
    assert took_effect(chat.bench, asked)


def test_in_review(chat, asked, monkeypatch, capsys):
    offered = []
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("tareas.cli.commands.review.read_key", lambda keys, _: offered.append(keys) or "y")
    assert main(["review", "--config", str(chat.bench.ctx.settings.config_path)]) == 0
    shown = capsys.readouterr().out
    assert "It wants to be called:" in shown and 'Approved. "old" is renamed.' in shown
    assert offered == ["ynrsq"] and took_effect(chat.bench, asked)


def test_in_a_chat(chat, asked):
    [message] = chat.sent()
    assert "It wants to be called:" in message.text and [*message.buttons] == ["Approve", "Deny"]
    assert chat.press(message, "Approve") == "Approved."
    assert took_effect(chat.bench, asked)


def test_nothing_is_granted_with_it(chat, asked):
    for more in ({"always": True}, {"rules": ["ls"]}, {"rest_of_run": True}):
        with pytest.raises(InputError, match="Approve it by itself"):
            chat.bench.scheduler.approve(asked, **more)
