"""The read-only grant takes one press in every chat, and one key in review."""

import pytest

from tareas.cli import main
from tests.support.model_server import terminal
from tests.support.servers import need, wait_for


@pytest.fixture
def ask(chat, model, tmp_path_factory):
    need("bwrap", "apt install bubblewrap")

    def ask(*commands):
        model.replies(terminal(*commands))
        return chat.bench.work(chat.bench.create(workdir=str(tmp_path_factory.mktemp("app"))))

    return ask


@pytest.mark.parametrize(
    ("kind", "commands", "buttons"),
    [
        ("telegram", ["ls"], ["Approve", "Always: ls", "Deny", "Read-only"]),
        ("slack", ["ls"], ["Approve", "Always: ls", "Deny", "Read-only"]),
        ("ntfy", ["ls"], ["Approve", "Deny", "Read-only"]),
        ("ntfy", ["ls", "pwd"], ["Approve all 2", "Deny 1", "Read-only"]),
    ],
)
def test_one_press_grants_it(chat, ask, commands, buttons):
    run = ask(*commands)
    [message] = chat.sent()
    assert [*message.buttons] == buttons and f'all of "{run.approvals[0].workdir}"' in message.text
    assert ("Always grants" in message.text) == ("Always: ls" in buttons)
    chat.server.press(message, "Read-only", chat.ids["approver"])
    [grant] = wait_for(chat.bench.scheduler.grants, what="the grant")
    assert (grant.kind, chat.bench.scheduler.approvals()) == ("read_only", [])


@pytest.mark.parametrize("kind", ["telegram"])
def test_in_review(chat, ask, monkeypatch, capsys):
    ask("ls")
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("tareas.cli.commands.review.read_key", lambda *_: "o")
    assert main(["review", "--config", str(chat.bench.ctx.settings.config_path)]) == 0
    assert "tareas revoke" in capsys.readouterr().out
    assert [grant.kind for grant in chat.bench.scheduler.grants()] == ["read_only"]
