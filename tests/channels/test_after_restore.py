"""What a chat replays after a restore was meant for the database as it was, and does nothing."""

import time
from contextlib import contextmanager

import pytest

from tareas.operations.notices import chatting
from tareas.operations.transfer import backups
from tests.channels.conftest import Chat
from tests.support.bench import Bench
from tests.support.servers import wait_for


@contextmanager
def restored(chat, file):
    chat.stop()
    with Bench(file.parent / "restored", config=chat.bench.config_path.read_text()) as bench:
        backups.restore(bench.ctx, file)
        after = Chat(bench, chat.kind, chat.server)
        try:
            yield after
        finally:
            after.stop()


@pytest.mark.parametrize("kind", ["ntfy", "telegram", "slack"])
def test_an_old_button_is_dead_and_the_request_gets_new_ones(chat, marker, tmp_path, monkeypatch):
    run = chat.bench.work(chat.bench.create(f"$ echo ran >> {marker}", model="script"))
    [request] = chat.sent()
    old = dict(request.buttons)
    chat.bench.scheduler.backup(file := tmp_path / "backup")
    chat.server.press(request, "Approve", chat.ids["approver"])
    assert chat.bench.resume(chat.queued()).status == "succeeded"

    with restored(chat, file) as after:
        answers, press = [], chatting.press
        monkeypatch.setattr(chatting, "press", lambda *how: answers.append(press(*how)) or answers[-1])
        after.listen()
        if chat.kind != "ntfy":
            # Only ntfy keeps a press, and hands it out again by itself.
            after.press(request, "", data=old["Approve"])
        assert "Nothing was done" in wait_for(lambda: answers, what="the old press")[0]
        assert (after.bench.resume(run).status, marker.read_text()) == ("waiting", "ran\n")

        [anew] = after.sent()
        assert "restored from a backup" in anew.text
        assert anew.buttons["Approve"] != old["Approve"]
        after.server.press(anew, "Approve", chat.ids["approver"])
        assert after.queued().id == run.id


def test_a_message_from_before_the_restore_starts_nothing(chat, tmp_path):
    chat.bench.scheduler.backup(file := tmp_path / "backup")
    chat.stop()
    where = {"chat": "D0ANA"} if chat.kind == "slack" else {"chat": chat.ids["admin"]}
    chat.say("Remind me at nine", **where)
    with restored(chat, file) as after:
        restored_at = time.time()
        after.listen()
        [answer] = wait_for(lambda: chat.server.messages, what="an answer")
        assert ("before a restore" in answer.text, after.bench.scheduler.runs()) == (True, [])
        wait_for(lambda: int(time.time()) > restored_at, what="the next second, as chats count time")
        after.say("Remind me at ten", **where)
        assert after.queued()
