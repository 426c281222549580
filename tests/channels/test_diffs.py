"""A diff in a chat is shown whole, or sent as a file, or cannot be approved there."""

import pytest

from tareas.changes.versions import LARGEST_FILE
from tareas.channels.chat.interface import RefusedError
from tareas.channels.services.telegram import service as telegram
from tests.support.changes import SECRET, a_fix, a_long_one, ask_to_apply, diff_of, file
from tests.workspace.scenes import repository_with_a_remote, script


def test_a_short_one_is_in_the_message(chat):
    ask_to_apply(chat.bench, a_fix())
    [message] = chat.sent()
    for words in ("3 files, +3 -2", "[deleted]", "runs later: CI", "+b = 3 # \\u202e\\x1b[2K<b>"):
        assert words in message.text
    assert SECRET not in message.text and [*message.buttons] == ["Approve", "Deny"]
    assert chat.press(message, "Approve") == "Approved."


def test_a_long_one_is_sent_whole_as_a_file_once(chat):
    asked = ask_to_apply(chat.bench, a_long_one())
    chat.sent()
    # As when its expiry moves.
    chat.bench.sql("UPDATE deliveries SET not_before = created_at, shown = NULL")
    *before, message = chat.sent()
    [(*_, name, data)] = chat.server.files if chat.kind == "slack" else [sent.document for sent in before]
    assert name in message.text and data.count(b"\n+line ") == 3000
    assert [*message.buttons] == ["Approve", "Deny"]
    chat.say("Too much", "approver", reply_to=message)
    chat.queued()
    assert chat.bench.transcript(chat.bench.scheduler.get_run(asked.run_id)).approvals[0].denial == "Too much"


@pytest.mark.parametrize("kind", ["telegram"])
def test_a_refused_file_or_one_too_large_leaves_no_approve_button(chat, monkeypatch):
    ask_to_apply(chat.bench, diff_of(("huge", None, file("x" * (LARGEST_FILE + 1)))))
    assert [*chat.sent()[-1].buttons] == ["Deny"]

    def refuse(*_):
        raise RefusedError("No files here.")

    monkeypatch.setattr(telegram.Telegram, "send_file", refuse)
    ask_to_apply(chat.bench, a_long_one())
    message = chat.sent()[-1]
    assert [*message.buttons] == ["Deny"] and "too long to show" in message.text


@pytest.mark.parametrize("kind", ["ntfy"])
def test_ntfy_approves_only_what_fits(chat):
    ask_to_apply(chat.bench, a_fix())
    ask_to_apply(chat.bench, a_long_one())
    assert [[*message.buttons] for message in chat.sent()] == [["Approve", "Deny"], ["Deny"]]


def test_a_push_shows_its_remote_and_commits(chat, tmp_path):
    app = repository_with_a_remote(tmp_path / "app")
    options = {"writes": "direct", "always_ask": ["git push"]}
    chat.bench.work(script(chat.bench, app, "git push origin feature", **options))
    [message] = chat.sent()
    for words in ("wants to push", f"Remote: {tmp_path}/remote.git", ": Private", "+secret plans"):
        assert words in message.text
    assert "Approve" in message.buttons
