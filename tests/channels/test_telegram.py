import json
import logging
import threading
import tomllib
import traceback
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tareas.channels.chat.interface import Block, Button, ChatError, ChatLocation, Post, Press
from tareas.channels.services import read_table
from tests.support.servers import free_port, wait_for
from tests.support.telegram_server import USERNAME, TelegramServer

ANA, GROUP = 42, -100200
TOKEN = "123456:Secret-Token"
TAPPABLE = ("mention", "bot_command", "hashtag", "url")
REQUEST = Post("Backup", (Block("rm -r old", code=True),), ((Button("Approve", "a:1"),),))


class RecordingInbox:
    def __init__(self, answer=None, refuses=None):
        self.events = []
        self.connections = 0
        self._answer, self._refuses = answer, refuses

    def connected(self):
        self.connections += 1

    def pressed(self, press):
        self.events.append(press)
        return "Approved."

    def said(self, said):
        if said.text == self._refuses:
            raise RuntimeError("The database is locked.")
        self.events.append(said)
        return self._answer

    @property
    def texts(self):
        return [event.text for event in self.events]


def open_service(server, **changes):
    return read_table(tomllib.loads(server.table("phone"))["channels"]["phone"] | changes).open()


@pytest.fixture
def server():
    with TelegramServer() as server:
        yield server


@pytest.fixture
def service(server):
    return open_service(server)


@contextmanager
def listening(service, inbox):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        listener = pool.submit(service.listen, inbox, stop)
        try:
            yield listener
        finally:
            stop.set()
            listener.exception(timeout=2)


def until(condition):
    return wait_for(condition, timeout=10)


def heard(server, service):
    inbox = RecordingInbox()
    with listening(service, inbox) as listener:
        until(lambda: listener.done() or not server.unconfirmed)
    listener.result()
    return inbox


def post_json(server, method, **values):
    url, headers = f"{server.url}/bot{server.token}/{method}", {"Content-Type": "application/json"}
    try:
        reply = urllib.request.urlopen(urllib.request.Request(url, json.dumps(values).encode(), headers))
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return json.load(reply)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"token": f"{TOKEN} x"}, "token: expected the token"),
        ({"token": [TOKEN]}, "token: expected the token"),
        ({"token_env": TOKEN}, "token_env: expected the name"),
        ({"token_env": "BOT"}, "not both"),
        ({"chat": TOKEN}, "chat: expected"),
        ({"chat": True}, "chat: expected"),
        ({"api_url": f"http://127.0.0.1/bot{TOKEN}"}, "api_url: expected"),
        ({"api_url": "http://127.0.0.1:port"}, "api_url: expected"),
    ],
)
def test_a_bad_value_is_refused_without_the_token(changes, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        read_table({"kind": "telegram", "token": TOKEN, "chat": 1} | changes)
    assert TOKEN not in str(refusal.value)


def test_a_table_is_read_without_its_variable(monkeypatch):
    table = read_table({"kind": "telegram", "token_env": "BOT", "chat": "-5"})
    assert (table.own_chat, table.secrets()) == ("-5", [])
    with pytest.raises(ChatError, match="not set"):
        table.open()
    monkeypatch.setenv("BOT", f"{TOKEN}\n")
    other = read_table({"kind": "telegram", "token": TOKEN, "chat": 1})
    assert (table.secrets(), table.receiver()) == ([TOKEN], other.receiver())
    assert TOKEN not in repr(other)


def test_text_stays_text(server, service):
    blocks = (Block("😀 *hi* /stop (@everyone) #tag example.com and/or\ud800"), Block("ls /tmp\r", code=True))
    service.send(Post("🔥 Ask @admin now", blocks, link="http://127.0.0.1:8000/runs/1"))
    [message] = server.messages
    assert message.marked(*TAPPABLE) == ["http://127.0.0.1:8000/runs/1"]
    assert message.marked("bold") == ["🔥 Ask ", " now"]
    assert message.marked("code") == ["@admin", "/stop", "(@everyone)", "#tag", "example.com"]
    assert message.marked("pre") == ["ls /tmp\ufffd"]
    assert not message.preview


def test_more_names_than_telegram_has_entities_stay_text(server, service):
    service.send(Post("", (Block("@admin and " * 150), Block("ls", code=True))))
    assert server.messages[0].marked(*TAPPABLE) == []
    assert server.messages[0].marked("pre") == ["ls"]


def test_what_fits_is_sent_whole(server, service):
    buttons = (tuple(Button(str(n), "d" * 64) for n in range(service.most_buttons)),)
    service.send(Post("", (Block("😀" * 2048),), buttons))
    assert len(server.messages[0].buttons) == service.most_buttons
    assert not service.fits(Post("", (Block("😀" * 2048 + "x"),)))
    assert not service.fits(Post("x", buttons=buttons * 2))


def test_an_edit_removes_buttons_and_may_be_needless(server, service):
    place = service.send(REQUEST)
    service.edit(place, Post("Approved by Ana"))
    service.edit(place, Post("Approved by Ana"))
    [message] = server.messages
    server.delete(message.id)
    service.edit(place, Post("Expired"))
    assert (message.text, message.buttons) == ("Approved by Ana", {})


def test_a_press_names_its_sender_and_is_answered(server, service):
    service.send(REQUEST)
    inbox = RecordingInbox()
    with listening(service, inbox):
        until(lambda: inbox.connections)
        server.press(server.messages[0], "Approve", ANA)
        assert until(lambda: server.toasts) == ["Approved."]
        server.repeat_last_update()
        until(lambda: len(inbox.events) == 2)
    assert inbox.events == [Press(str(ANA), "a:1")] * 2


def test_a_press_made_while_nobody_listened_holds(server, service):
    service.send(REQUEST)
    server.press(server.messages[0], "Approve", ANA)
    server.expire_presses()
    assert (heard(server, service).events, server.toasts) == ([Press(str(ANA), "a:1")], [])


def test_slow_answers_hold_up_neither_updates_nor_stopping(server, service):
    service.send(REQUEST)
    server.answers_hang = True
    server.press(server.messages[0], "Approve", ANA)
    for _ in range(30):
        server.say("hello", ANA)
    inbox = RecordingInbox(answer=Post("Your id is 42."))
    with listening(service, inbox):
        until(lambda: len(server.messages) > 1)
        server.say("one more", ANA)
        until(lambda: len(inbox.events) == 32)
    assert len(server.messages) < 20


def test_only_what_the_inbox_took_is_confirmed(server, service):
    for text in ("first", "second", "third"):
        server.say(text, ANA)
    with pytest.raises(RuntimeError, match="locked"):
        service.listen(RecordingInbox(refuses="second"), threading.Event())
    assert heard(server, service).texts == ["second", "third"]


def test_ids_may_restart_lower(server, service, monkeypatch):
    monkeypatch.setattr("tareas.channels.services.telegram.listener.POLL_SECONDS", 0)
    server.say("before", ANA)
    inbox = RecordingInbox()
    with listening(service, inbox):
        until(lambda: inbox.connections > 2)
        server.next_update_id = 7
        server.say("after", ANA)
        until(lambda: inbox.texts == ["before", "after"])


def test_only_a_persons_own_words_are_passed_on(server, service):
    server.deliver(invented_next_year={})
    server.deliver(message={"text": "no chat"})
    server.deliver(callback_query={"id": "1"})
    server.deliver(edited_message={"text": "edited"})
    server.deliver(channel_post={"text": "posted"})
    server.say("a bot", 9, **{"from": server.bot})
    server.say("anonymous", 9, sender_chat={"id": GROUP, "type": "supergroup"})
    server.say("forwarded", ANA, forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": "X"})
    server.say("/start", ANA)
    [said] = heard(server, service).events
    assert (said.text, said.sender, said.place.chat) == ("/start", str(ANA), str(server.chat))


def test_a_group_is_heard_only_when_it_addresses_the_bot(server, service):
    chatter = server.say("lunch?", ANA, GROUP)
    place = service.send(REQUEST, ChatLocation(str(GROUP)))
    server.say("yes", ANA, GROUP, reply_to=chatter)
    server.say(f"@{USERNAME}2 not you", ANA, GROUP)
    server.say("in a topic", ANA, GROUP, topic=900)
    server.say(f"😀 @{USERNAME.upper()} remind me", ANA, GROUP)
    server.say(f"/start@{USERNAME}", ANA, GROUP)
    server.say("not today", ANA, GROUP, reply_to=server.messages[0])
    assert [(said.text, said.replies_to) for said in heard(server, service).events] == [
        ("😀 remind me", None),
        ("/start", None),
        ("not today", place.thread),
    ]


def test_a_reply_outlives_its_target_and_its_topic(server, service):
    asked = server.say(f"@{USERNAME} why?", ANA, GROUP, topic=900)
    [said] = heard(server, service).events
    service.edit(service.send(Post("one"), said.place), Post("edited"))
    server.delete(asked, GROUP)
    service.send(Post("two"), said.place)
    server.deleted_topics.add(900)
    service.send(Post("three"), said.place)
    assert [(m.text, m.reply_to, m.topic) for m in server.messages] == [
        ("edited", asked, 900),
        ("two", None, 900),
        ("three", None, None),
    ]


@pytest.mark.parametrize(
    ("status", "cause"),
    [(401, "BotFather"), (404, "BotFather"), (409, "Another program"), (500, "network"), (502, "network")],
)
def test_a_failure_is_named_without_the_token_and_ends_by_itself(server, service, caplog, status, cause):
    caplog.set_level(logging.DEBUG)
    server.fail(status)
    inbox = RecordingInbox()
    with pytest.raises(ChatError, match=cause) as failure:
        service.listen(inbox, threading.Event())
    assert not inbox.connections
    server.recover()
    with listening(service, inbox):
        until(lambda: inbox.connections)
    assert "/bot***/getMe" in caplog.text
    assert server.token not in caplog.text + "".join(traceback.format_exception(failure.value))


def test_a_second_poller_is_not_forgotten_at_the_next_good_poll(server, service, monkeypatch):
    with ThreadPoolExecutor(1) as rival:
        with listening(service, RecordingInbox()) as listener:
            until(lambda: server.polling)
            rival.submit(post_json, server, "getUpdates", timeout=5)
            assert "Another program" in str(listener.exception(timeout=5))
        server.say("still heard", ANA)
    inbox = heard(server, service)
    assert (inbox.texts, inbox.connections, server.pollers_seen_conflict) == (["still heard"], 0, 1)
    monkeypatch.setattr("tareas.channels.services.telegram.listener.QUIET_SECONDS_AFTER_CONFLICT", 0)
    with listening(service, inbox):
        until(lambda: inbox.connections)


def test_check_finds_a_webhook_without_polling(server, service):
    service.check()
    server.webhook = "https://example.com/hook"
    with pytest.raises(ChatError, match="deleteWebhook"):
        service.check()
    assert "getUpdates" not in dict(server.calls)
    with pytest.raises(ChatError, match="deleteWebhook"):
        service.listen(RecordingInbox(), threading.Event())


def test_a_failed_send_names_its_remedy(server, service):
    with pytest.raises(ChatError, match="Check chat"):
        open_service(server, chat=5).send(REQUEST)
    with pytest.raises(ChatError, match="Check the network"):
        open_service(server, api_url=f"http://127.0.0.1:{free_port()}").send(REQUEST)
    server.fail(403)
    with pytest.raises(ChatError, match="Unblock"):
        service.send(REQUEST)


def test_no_request_follows_a_429_until_its_time(server, service):
    server.retry_after = 30
    server.fail(429, times=1)
    for attempt in (lambda: service.send(REQUEST), open_service(server).check):
        with pytest.raises(ChatError, match="429") as failure:
            attempt()
        assert 20 < failure.value.retry_after <= 30
    assert len(server.calls) == 1


def test_a_group_gets_a_burst_and_then_twenty_a_minute(server, pauses):
    server.chat = GROUP
    for _ in range(7):
        open_service(server).send(REQUEST)
    assert pauses == pytest.approx([4, 8], abs=2)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"text": " "}, "empty"),
        ({"text": "x" * 4097}, "too long"),
        ({"text": "😀", "entities": [{"type": "bold", "offset": 0, "length": 1}]}, "UTF-16"),
        ({"reply_markup": {"inline_keyboard": [[{"text": "x", "callback_data": "d" * 65}]]}}, "DATA_INVALID"),
        ({"reply_markup": {"inline_keyboard": [[{"text": "x", "url": "http://127.0.0.1/"}]]}}, "Wrong HTTP"),
    ],
)
def test_the_stand_in_refuses_what_telegram_does(server, values, cause):
    reply = post_json(server, "sendMessage", **{"chat_id": server.chat, "text": "x"} | values)
    assert (reply["error_code"], cause in reply["description"]) == (400, True)
