import json
import logging
import runpy
import sys
import threading
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
import yaml

from tareas.channels.chat.interface import Block, Button, ChatError, ChatLocation, Post, Press, Said
from tareas.channels.services import read_table
from tareas.channels.services.slack import sockets, web_api
from tests.support import servers
from tests.support.slack_server import CONTINUATION, PING, TEXT, SlackServer, frame

wait_for = partial(servers.wait_for, timeout=10)
ANA = "U0ANA"
REQUEST = Post(
    "Backup asks",
    (Block("It wants to run:"), Block("rm -r old && ls", code=True)),
    ((Button("Approve", "a:1"), Button("Deny", "d:1")), (Button("Always", "g:1"),)),
    "https://tareas.example/runs/1",
)


class RecordingInbox:
    def __init__(self):
        self.presses, self.heard = [], []
        self.connections = 0
        self.answer = self.fault = None

    def connected(self):
        self.connections += 1

    def pressed(self, press):
        self.presses.append(press)
        return "Approved <!here>"

    def said(self, said):
        if self.fault:
            raise self.fault
        self.heard.append(said)
        return self.answer


@pytest.fixture
def slack():
    with SlackServer() as server:
        yield server


@pytest.fixture
def service(slack):
    return table(slack).open()


@pytest.fixture
def inbox():
    return RecordingInbox()


@pytest.fixture
def stop():
    return threading.Event()


@pytest.fixture
def listen(slack, service, inbox, stop):
    def start(wait=True):
        before = inbox.connections
        listening = threads.submit(service.listen, inbox, stop)
        wait_for(lambda: not wait or inbox.connections > before or listening.done())
        return listening

    with ThreadPoolExecutor() as threads:
        yield start
        stop.set()


def table(slack, **changes):
    values = tomllib.loads(slack.table("team"))["channels"]["team"] | changes
    return read_table({key: value for key, value in values.items() if value is not None})


def refusal(call, *arguments):
    with pytest.raises(ChatError) as raised:
        call(*arguments)
    return raised.value


def posted(slack, text, **more):
    return {"type": "message", "user": ANA, "channel": slack.chat, "ts": "5.1", "text": text} | more


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"token": "xapp-SECRET"}, "belongs in app_token"),
        ({"app_token": "xoxb-SECRET"}, "belongs in token"),
        ({"token": "xoxp-SECRET"}, "starts with xoxb-"),
        ({"token": "xoxb-SECRET\nmore"}, "no spaces"),
        ({"token": ["xoxb-SECRET"]}, "starts with xoxb-"),
        ({"token": None, "token_env": "xoxb-SECRET"}, "itself goes in token"),
        ({"token_env": "NAME"}, "both set"),
        ({"app_token": None}, "app_token or app_token_env is missing"),
        ({"chat": "#general"}, "not its #name"),
        ({"chat": "xoxb-SECRET"}, "channel's id"),
        ({"api_url": "http://slack.example/SECRET"}, "only for this machine"),
    ],
)
def test_bad_value_is_refused_with_its_cause_and_not_repeated(changes, cause):
    good = {"kind": "slack", "token": "xoxb-1", "app_token": "xapp-1", "chat": "C0123456789"}
    with pytest.raises(ValueError, match=cause) as raised:
        read_table({key: value for key, value in (good | changes).items() if value is not None})
    assert "SECRET" not in str(raised.value)


def test_reading_a_table_loads_no_client(slack, monkeypatch):
    for name in ["slack_sdk", *(name for name in sys.modules if name.startswith("slack_sdk."))]:
        monkeypatch.setitem(sys.modules, name, None)
    for module in Path(web_api.__file__).parent.glob("*.py"):
        runpy.run_path(str(module))
    assert table(slack).secrets() == [slack.token, slack.app_token]


def test_token_in_a_variable_is_needed_only_when_it_is_used(slack, monkeypatch):
    monkeypatch.delenv("TEAM_APP", raising=False)
    channel = table(slack, app_token=None, app_token_env="TEAM_APP")
    assert channel.secrets() == [slack.token] and slack.token not in repr(channel)
    channel.open().send(REQUEST)
    assert "app_token_env names a variable that is not set" in str(refusal(channel.open().check))
    monkeypatch.setenv("TEAM_APP", slack.token)
    assert "swapped" in str(refusal(channel.open().check))
    monkeypatch.setenv("TEAM_APP", slack.app_token)
    channel.open().check()
    assert channel.receiver() == table(slack, chat="C0ANOTHER").receiver()


def test_post_is_sent_whole_and_an_edit_takes_its_buttons_away(slack, service):
    place = service.send(REQUEST)
    [message] = slack.messages
    assert place == ChatLocation(slack.chat, message.id, message.id)
    assert message.text == "Backup asks\nIt wants to run:\nrm -r old && ls\nhttps://tareas.example/runs/1"
    assert message.buttons == {"Approve": "a:1", "Deny": "d:1", "Always": "g:1"}
    service.edit(place, Post("", (Block(""), Block("Approved by Ana"))))
    assert (message.text, message.buttons) == ("Approved by Ana", {})
    slack.messages.clear()
    service.edit(place, REQUEST)


def test_reply_to_a_reply_stays_under_the_root(slack, service):
    root = service.send(REQUEST)
    second = service.send(Post("two"), service.send(Post("one"), root))
    assert second.thread == root.message
    assert [message.reply_to for message in slack.messages] == [None, root.message, root.message]


def test_model_text_stays_text(slack, service):
    text = "<!channel> <@U1> @here *bold* :smile: <https://a.example|bank> ``` &lt;"
    service.send(Post(text, (Block(text), Block(text, code=True)), ((Button(":smile:", "a"),),)))
    [message] = slack.messages
    body = message.body
    assert message.text == "\n".join([text] * 3)
    assert "mrkdwn" not in json.dumps(body["blocks"])
    assert body["blocks"][-1]["elements"][0]["text"]["emoji"] is False
    assert [piece for piece in ("<", ">", "@here", ":smile:", "://") if piece in body["text"]] == []
    assert not any(body[key] for key in ("mrkdwn", "link_names", "unfurl_links", "unfurl_media"))


@pytest.mark.parametrize("character", ["a", "&", "😀"])
def test_the_most_that_fits_can_be_sent_and_edited(service, character):
    posts = (Post("", (Block(character * size, code=True),)) for size in range(13_000, 0, -100))
    largest = next(filter(service.fits, posts))
    service.edit(service.send(largest), largest)


def test_what_does_not_fit_is_not_sent(slack, service):
    for post in (
        Post("", (Block("a" * 13_000),)),
        Post("", (Block("a"),) * 51),
        Post("a", buttons=((Button("b", "c"),) * 26,)),
        Post("a", buttons=((Button("b" * 76, "c"),),)),
    ):
        assert not service.fits(post)
        assert "too large" in str(refusal(service.send, post))
    assert slack.calls == []


def test_after_a_burst_messages_are_paced_in_that_channel_alone(service, monkeypatch, pauses):
    monkeypatch.setitem(web_api.PACES, "chat.postMessage", (100, 2))
    for chat in ("D0ANA", "D0ANA", "D0BEA", "D0ANA"):
        service.send(Post("hello"), ChatLocation(chat))
    assert pauses == [pytest.approx(100, abs=10)]


def test_after_429_no_channel_of_that_bot_makes_a_request(slack, service):
    slack.retry_after = 60
    slack.fail(429, times=1)
    first, second = refusal(service.send, REQUEST), refusal(table(slack).open().check)
    assert first.retry_after == 60 and 0 < second.retry_after < 60
    assert str(first) == str(second)
    assert slack.calls == ["chat.postMessage"]


def test_sending_resumes_when_slack_allows(slack, service):
    slack.retry_after = 0
    slack.fail(429, times=1)
    refusal(service.send, REQUEST)
    service.send(REQUEST)
    assert len(slack.messages) == 1


@pytest.mark.parametrize(
    ("spoil", "remedy"),
    [
        (lambda slack: setattr(slack, "token", "xoxb-new"), "refused token. Set it to the Bot User"),
        (lambda slack: setattr(slack, "app_token", "xapp-new"), "refused app_token"),
        (lambda slack: slack.scopes.remove("im:history"), "lacks the scope im:history"),
        (lambda slack: slack.scopes.remove("channels:history"), "lacks the scope channels:history"),
        (lambda slack: slack.channels.clear(), "/invite"),
        (lambda slack: slack.fail(503), "cannot be reached"),
        (lambda slack: slack.fail("internal_error"), "cannot be reached"),
        (lambda slack: slack.fail(slack.token), "cannot be reached"),
        (lambda slack: slack.fail("ekm_access_denied"), "with ekm_access_denied"),
        (lambda slack: slack.__exit__(), "cannot be reached"),
    ],
)
def test_fault_has_one_text_with_a_remedy_and_no_token(slack, service, listen, caplog, spoil, remedy):
    caplog.set_level(logging.DEBUG)
    spoil(slack)
    text = str(refusal(service.check))
    assert remedy in text and "xoxb-" not in text and "xapp-" not in text
    assert str(refusal(listen().result, 10)) == text
    assert caplog.text == ""


def test_check_opens_no_socket(slack, service):
    service.check()
    assert slack.sockets_opened == 0


def test_press_names_its_sender_who_alone_is_answered(slack, service, inbox, listen):
    root = service.send(REQUEST)
    service.send(REQUEST, root)
    listen()
    slack.press(slack.messages[0], "Approve", ANA)
    slack.press(slack.messages[1], "Deny", "U0BEA")
    wait_for(lambda: len(slack.toasts) == len(slack.acknowledged) == 2)
    assert inbox.presses == [Press(ANA, "a:1"), Press("U0BEA", "d:1")]
    assert [(m.body["user"], m.reply_to) for m in slack.ephemerals] == [(ANA, None), ("U0BEA", root.thread)]
    assert slack.toasts[0] == "Approved <!here>"


def test_slow_answer_delays_no_acknowledgement(slack, service, listen):
    service.send(REQUEST)
    listen()
    slack.answering.clear()
    for _ in range(3):
        slack.press(slack.messages[0], "Approve", ANA)
    wait_for(lambda: len(slack.acknowledged) == 3, timeout=3)
    assert slack.toasts == []


def test_mention_has_one_id_however_often_it_comes(slack, inbox, listen):
    listen()
    text = "is a < b && &lt; at https://a.example/?x=1&y=2"
    ts = slack.say(text, ANA)
    slack.repeat_last_update()
    wait_for(lambda: len(slack.acknowledged) == 4)
    assert set(inbox.heard) == {Said(f"{slack.chat}:{ts}", ANA, text, ChatLocation(slack.chat, ts, ts))}


def test_reply_is_addressed_only_by_a_mention_or_in_a_direct_chat(slack, service, inbox, listen):
    root = service.send(REQUEST).thread
    listen()
    slack.say("why?", ANA, reply_to=slack.messages[0])
    slack.emit(posted(slack, f"<@{slack.bot}> why?", thread_ts=root))
    slack.emit(posted(slack, "why?", thread_ts=root, subtype="thread_broadcast"))
    slack.say("why?", ANA, chat="D0ANA")
    wait_for(lambda: len(inbox.heard) == 4)
    heard = [(said.replies_to, said.addressed) for said in inbox.heard]
    assert heard == [(root, False), (root, True), (root, False), (None, True)]


def test_link_markup_is_undone(slack, inbox, listen):
    listen()
    text = "<http://a.example|a.example> <mailto:a@b.example|a@b.example> <https://c.example|docs> "
    slack.emit(posted(slack, text + "<#C1|ops> <@U2> <!here>", channel_type="im"))
    [said] = wait_for(lambda: inbox.heard)
    assert said.text == "a.example a@b.example docs (https://c.example) #ops @U2 @here"


def test_bots_edits_chatter_and_odd_events_are_acknowledged_and_ignored(slack, inbox, listen):
    listen()
    mention = f"<@{slack.bot}> hello"
    events = [
        posted(slack, "lunch?"),
        posted(slack, mention, bot_id="B1"),
        posted(slack, mention, user=slack.bot),
        posted(slack, mention, user=None),
        posted(slack, mention, subtype="message_changed"),
        posted(slack, mention, subtype="channel_join"),
        posted(slack, mention, type="app_mention", edited={"user": ANA}),
        {"type": "reaction_added"},
        None,
    ]
    slack.write(frame(TEXT, b"not json") + frame(TEXT, b"[]"))
    slack.emit(*events)
    wait_for(lambda: len(slack.acknowledged) == len(events))
    assert inbox.heard == []


def test_answer_goes_to_the_thread_and_losing_one_ends_nothing(slack, inbox, listen, caplog):
    inbox.answer = Post("Your id is U0ANA.")
    listen()
    slack.fail(500, times=1)
    slack.say("hello", ANA, chat="D0ANA")
    ts = slack.say("hello?", ANA, chat="D0ANA")
    [message] = wait_for(lambda: slack.messages)
    assert (message.chat, message.reply_to, message.text) == ("D0ANA", ts, "Your id is U0ANA.")
    assert "was lost" in caplog.text


def test_event_that_the_inbox_failed_on_is_not_acknowledged_and_comes_again(slack, inbox, listen):
    inbox.fault = OSError("disk full")
    listening = listen()
    slack.say("hello", ANA, chat="D0ANA")
    assert listening.exception(10) is inbox.fault
    wait_for(lambda: not slack.connected)
    assert slack.acknowledged == []
    inbox.fault = None
    listen()
    assert wait_for(lambda: inbox.heard)[0].text == "hello"


def test_large_message_in_fragments_around_a_ping_arrives_whole(slack, inbox, listen):
    listen()
    event = posted(slack, "ñ" * 40_000, channel_type="im")
    data = json.dumps({"type": "events_api", "envelope_id": "1", "payload": {"event": event}}).encode()
    slack.write(frame(TEXT, data[:200], final=False) + frame(PING, b"hi") + frame(CONTINUATION, data[200:]))
    wait_for(lambda: slack.acknowledged)
    assert (inbox.heard[0].text, slack.pongs) == (event["text"], [b"hi"])


def test_old_socket_is_read_while_its_replacement_connects(slack, inbox, listen):
    listen()
    slack.answering.clear()
    slack.disconnect("warning")
    slack.disconnect("refresh_requested")
    slack.say("during", ANA, chat="D0ANA")
    wait_for(lambda: slack.acknowledged)
    slack.answering.set()
    wait_for(lambda: slack.sockets_opened == 2)
    slack.say("after", ANA, chat="D0ANA")
    wait_for(lambda: len(slack.acknowledged) == 2)
    assert [said.text for said in inbox.heard] == ["during", "after"]
    assert slack.calls.count("apps.connections.open") == 2


@pytest.mark.parametrize("lose", [SlackServer.drop_sockets, SlackServer.silence_sockets])
def test_dead_socket_is_replaced(slack, inbox, listen, monkeypatch, lose):
    monkeypatch.setattr(sockets, "PING_SECONDS", 0.05)
    monkeypatch.setattr(sockets, "SILENCE_SECONDS", 0.5)
    listen()
    lose(slack)
    slack.say("hello", ANA, chat="D0ANA")
    wait_for(lambda: inbox.heard)


def test_outage_ends_listening_which_works_again_afterwards(slack, inbox, listen):
    listening = listen()
    slack.fail(503)
    assert "cannot be reached" in str(refusal(listening.result, 10))
    slack.recover()
    listen()
    assert slack.connected


def test_turning_socket_mode_off_is_named(slack, listen):
    listening = listen()
    slack.disconnect("link_disabled")
    assert "Socket Mode is off" in str(refusal(listening.result, 10))


@pytest.mark.parametrize("hangs", [False, True])
def test_listening_ends_within_a_second_of_stop(slack, listen, stop, hangs):
    if hangs:
        slack.answering.clear()
    listening = listen(wait=not hangs)
    wait_for(lambda: slack.calls)
    started = time.monotonic()
    stop.set()
    listening.result(10)
    assert time.monotonic() - started < 1
    wait_for(lambda: not slack.connected)


def test_manifest_grants_what_the_client_needs(slack, service):
    manifest = yaml.safe_load((Path(__file__).parents[2] / "examples/slack-app.yaml").read_text())
    slack.scopes = manifest["oauth_config"]["scopes"]["bot"]
    service.check()
    service.send(REQUEST)
    assert manifest["settings"]["socket_mode_enabled"]
