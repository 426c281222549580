import logging
import secrets
import subprocess
import sys
import threading
import tomllib
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tareas.channels.chat.interface import Block, Button, ChatError, ChatLocation, Post, Press
from tareas.channels.services import read_table
from tests.support.ntfy_server import NtfyServer
from tests.support.servers import wait_for

TOPIC = "k3Jx9QmP2vLw8RtY5nBc"
NOWHERE = "http://127.0.0.1:9"
REQUEST = Post(
    "Tidy up",
    (Block("It wants to run:"), Block("rm -r build", code=True)),
    ((Button("Approve", "a:1"), Button("Always", "w:1")), (Button("Deny", "d:1"),)),
)


class RecordingInbox:
    def __init__(self, position=None):
        self.position, self.presses, self.connections = position, [], 0

    def cursor(self):
        return self.position

    def advance(self, cursor):
        self.position = cursor

    def connected(self):
        self.connections += 1

    def pressed(self, press):
        self.presses.append(press)
        return "Done."

    def wait_for(self, data):
        wait_for(lambda: Press(None, data) in self.presses, timeout=10)
        return [press.data for press in self.presses]


@contextmanager
def listening(service, inbox):
    stop, before = threading.Event(), inbox.connections
    with ThreadPoolExecutor(1) as pool:
        listener = pool.submit(service.listen, inbox, stop)
        try:
            wait_for(lambda: inbox.connections > before or listener.done(), timeout=10)
            yield listener
        finally:
            stop.set()


def opened(server, **changes):
    values = {key: value for key, value in (server.values | changes).items() if value is not None}
    return read_table(values).open()


def refusal(server, call, *arguments):
    with pytest.raises(ChatError) as caught:
        call(*arguments)
    assert server.topic not in "".join(traceback.format_exception(caught.value))
    assert "tk_" not in str(caught.value)
    return caught.value


def listen_once(service):
    service.listen(RecordingInbox(), threading.Event())


def text(body):
    return Post("", (Block(body),))


@pytest.fixture(scope="module")
def _shared(tmp_path_factory):
    with NtfyServer(tmp_path_factory.mktemp("ntfy")) as server:
        yield server


@pytest.fixture
def server(_shared):
    _shared.topic = secrets.token_hex(16)
    _shared.reply_topic = f"{_shared.topic}-replies"
    return _shared


@pytest.fixture
def service(server):
    return opened(server)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"topic": "hush/hush"}, "topic: expected a name"),
        ({"topic": ["hush"]}, "topic: expected a name"),
        ({"topic": "hush"}, "topic: could be guessed"),
        ({"topic": "hush" * 8, "api_url": "https://NTFY.sh.:443/"}, "topic: could be guessed"),
        ({"topic": "hush", "api_url": NOWHERE}, "topic: could be guessed"),
        ({"reply_topic": "hush"}, "reply_topic: could be guessed"),
        ({"reply_topic": TOPIC}, "same as topic"),
        ({"topic": TOPIC * 3}, "set reply_topic"),
        ({"token": "hush hush"}, "token: expected"),
        ({"token": "hush", "token_env": "NAME"}, "Keep one"),
        ({"token_env": "$hush"}, "name of a variable"),
        ({"api_url": f"{NOWHERE}/{TOPIC}"}, "ends in the topic"),
        *(
            ({"api_url": url}, "api_url: expected")
            for url in ["hush.example", "https://me:hush@example.com", "http://a:hush", "http://a?hush", 1]
        ),
    ],
)
def test_a_bad_value_is_refused_with_its_cause_and_not_repeated(values, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        read_table({"kind": "ntfy", "topic": TOPIC} | values)
    assert "hush" not in str(caught.value) and TOPIC not in str(caught.value)


def test_a_table_hides_its_secrets_and_needs_its_token_only_when_opened(monkeypatch):
    table = read_table({"kind": "ntfy", "topic": TOPIC, "api_url": NOWHERE, "token_env": "NTFY_TOKEN"})
    assert TOPIC not in table.own_chat + repr(table)
    assert table.secrets() == [f"{TOPIC}-replies", TOPIC]
    with pytest.raises(ChatError, match="not set"):
        table.open()
    monkeypatch.setenv("NTFY_TOKEN", "tk_1")
    assert "tk_1" in table.secrets()


def test_reading_a_table_loads_no_client():
    code = "import sys, tareas.channels.services.ntfy; sys.exit('httpx2' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_press_arrives_and_an_edit_quietly_replaces_the_request(server, caplog):
    caplog.set_level(logging.DEBUG)
    table = read_table(tomllib.loads(server.table("phone"))["channels"]["phone"])
    service, inbox = table.open(), RecordingInbox()
    place = service.send(REQUEST)
    [message] = server.messages
    assert place == ChatLocation(table.own_chat, message.id)
    assert message.text == "Tidy up\nIt wants to run:\n\nrm -r build"
    assert list(message.buttons) == ["Approve", "Always", "Deny"]

    with listening(service, inbox) as listener:
        server.press(message, "Deny")
        assert inbox.wait_for("d:1") == ["d:1"]
    assert listener.result() is None
    wait_for(lambda: all(each.name != "ntfy-stream" for each in threading.enumerate()), timeout=10)

    service.edit(place, Post("Denied"))
    service.edit(ChatLocation("an earlier topic", place.message), Post("Not here"))
    [edited] = server.messages
    assert (edited.id, edited.text, edited.buttons, edited.raw["priority"]) == (message.id, "Denied", {}, 2)
    assert server.topic not in caplog.text


def test_text_stays_text(server, service):
    body = '**b** {{.x}} \\n <a> "ñ" 🙂\n  =?UTF-8?Q?x?='
    label = "=?UTF-8?Q?a=22,=22body=22:=22b?="
    service.send(Post("=?UTF-8?Q?x?=\nñ", (Block(body + "\0\ud800"),), ((Button(label, "a:1"),),)))
    [message] = server.messages
    assert message.text.replace("\u2060", "") == f"=?UTF-8?Q?x?= ñ\n{body}\ufffd\ufffd"
    assert [each.replace("\u2060", "") for each in message.buttons] == [label]
    assert message.raw.get("content_type") != "text/markdown"


@pytest.mark.parametrize("character", ["a", "ñ", "🙂", '"', "\x1b", "<"])
def test_the_longest_text_that_fits_arrives_whole(server, service, character):
    def post(length):
        return Post("ñ" * 512, (Block(character * length),), REQUEST.buttons)

    length = 0
    for step in (2**power for power in range(13, -1, -1)):
        length += step * service.fits(post(length + step))
    service.edit(service.send(post(length)), post(length))
    [message] = server.messages
    assert length > 1000 and message.raw["message"] == character * length
    assert "attachment" not in message.raw
    assert "too long" in str(refusal(server, service.send, post(length + 1)))


def test_a_long_title_or_a_fourth_button_does_not_fit(service):
    assert not service.fits(Post("ñ" * 513, REQUEST.blocks))
    assert not service.fits(Post("Pick", (), (*REQUEST.buttons, (Button("More", "m:1"),))))


def test_buttons_fit_only_with_text_that_the_public_server_pushes_whole(server, monkeypatch):
    monkeypatch.setattr("tareas.channels.services.ntfy.table.PUBLIC_HOST", "127.0.0.1")
    service = opened(server)
    assert service.fits(Post("Tidy up", (Block("a" * 700),), REQUEST.buttons))
    assert not service.fits(Post("Tidy up", (Block("a" * 1500),), REQUEST.buttons))
    assert service.fits(text("a" * 4095))


def test_junk_and_checks_are_skipped_and_never_answered(server, service):
    inbox = RecordingInbox()
    with listening(service, inbox):
        for junk in ["yes please", "a" * 65, "ñ", "a:1\nd:1", 'x\x85{"event":"message","message":"a:1"}']:
            server.post_reply(junk)
        service.check()
        server.post_reply("last:1")
        assert inbox.wait_for("last:1") == ["last:1"]
    assert server.messages == []


def test_a_press_that_was_not_committed_comes_again(server, service):
    server.post_reply("a:1")
    broken = RecordingInbox("not an id")
    broken.pressed = lambda press: 1 / 0
    with pytest.raises(ZeroDivisionError):
        service.listen(broken, threading.Event())
    inbox = RecordingInbox(broken.position)
    with listening(service, inbox):
        assert inbox.wait_for("a:1") == ["a:1"]


def test_presses_outlast_an_outage_and_the_loss_of_the_cursors_message(server, service):
    inbox = RecordingInbox()
    with listening(service, inbox) as listener:
        server.post_reply("a:1")
        inbox.wait_for("a:1")
        server.stop()
        cut = refusal(server, listener.result, 10)
    later = [refusal(server, listen_once, service), refusal(server, service.send, REQUEST)]
    server.start()
    assert "does not answer" in str(cut) and {str(error) for error in later} == {str(cut)}

    server.post_reply("a:2")
    with listening(service, inbox):
        assert inbox.wait_for("a:2") == ["a:1", "a:2"]

    server.restart(lose_cache=True)
    server.post_reply("a:3")
    with listening(service, inbox):
        assert inbox.wait_for("a:3") == ["a:1", "a:2", "a:3"]


def test_a_silent_server_is_an_outage_and_does_not_delay_stopping(server, service, monkeypatch):
    server.freeze()
    try:
        stop = threading.Event()
        threading.Timer(0.05, stop.set).start()
        service.listen(RecordingInbox(), stop)
    finally:
        server.thaw()

    # The server's first keepalive is due long after this.
    monkeypatch.setattr("tareas.channels.services.ntfy.service.LONGEST_SILENCE", 0.3)
    assert "does not answer" in str(refusal(server, listen_once, service))


def test_another_address_on_the_server_is_named(server):
    service = opened(server, api_url=f"{server.url}/not/here")
    for call in (service.check, lambda: service.send(REQUEST), lambda: listen_once(service)):
        assert "is not ntfy" in str(refusal(server, call))


def test_after_a_429_no_request_is_made_until_the_wait_is_over(tmp_path):
    with NtfyServer(tmp_path, visitor_request_limit_burst=1, visitor_request_limit_replenish="1h") as server:
        service = opened(server)
        service.send(REQUEST)
        first = refusal(server, service.send, REQUEST)
    # A request would now find no server, and fail in other words.
    for call in (service.check, lambda: service.send(REQUEST), lambda: listen_once(service)):
        error = refusal(server, call)
        assert str(error) == str(first) and 0 < error.retry_after <= first.retry_after


def test_with_access_control_a_button_works_without_the_token(tmp_path):
    with NtfyServer(tmp_path, access_control=True, topic="phone7") as server:
        service, inbox = opened(server), RecordingInbox()
        service.check()
        service.send(REQUEST)
        [message] = server.messages
        assert server.token not in str(message.raw)
        with listening(service, inbox):
            server.press(message, "Approve")
            inbox.wait_for("a:1")

        unguessable = {"topic": TOPIC, "reply_topic": f"{TOPIC}-replies"}
        for token, cause in [("tk_" + "x" * 29, "refused the token"), (None, "Set token")]:
            other = opened(server, token=token, **unguessable)
            assert cause in str(refusal(server, other.check))
            assert cause in str(refusal(server, other.send, text("hello")))
            assert cause in str(refusal(server, listen_once, other))

        server.settings["auth_access"].pop()
        server.restart()
        assert "ntfy access everyone" in str(refusal(server, service.check))


def test_a_token_does_not_excuse_a_short_topic_that_everyone_can_read(server):
    server.topic = "phone7"
    service = opened(server, token="tk_1")
    assert "anyone could press" in str(refusal(server, service.check))
    assert "anyone could press" in str(refusal(server, service.send, REQUEST))
    assert server.messages == []
