import html
import logging
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tareas.messages import channels
from tareas.messages.channels import CUT_MARK, DeliveryError, fault_in, send
from tests.support.receivers import HttpReceiver, SmtpReceiver

GAP = "\N{ZERO WIDTH SPACE}"
LINK = "http://127.0.0.1:8765/approvals/a_b_c?x=1"
COMMAND = "ssh me@host 'grep -c a_b_c *.log' < in > out && echo `date` :ok: \\n"
HOSTILE = (
    "@everyone a@here @someone <!channel> <@U123> <@&42> ``` [x](http://e.test) <a href='e'>x</a> </pre>"
)
CHATS = ["slack", "discord", "telegram", "mattermost"]
LIMITS = {"slack": 35000, "discord": 2000, "telegram": 4096, "mattermost": 4000, "ntfy": 4096, "json": 32768}


@pytest.fixture
def receiver():
    with HttpReceiver() as receiver:
        yield receiver


@pytest.fixture
def mailbox():
    with SmtpReceiver() as mailbox:
        yield mailbox


@pytest.fixture
def urls(receiver, monkeypatch):
    """A URL for each service, all of which lead to the receiver."""
    from apprise.plugins import N_MGR

    monkeypatch.setattr(N_MGR["slack"], "webhook_url", receiver.http_url)
    monkeypatch.setattr(N_MGR["discord"], "notify_url", receiver.http_url)
    monkeypatch.setattr(N_MGR["tgram"], "notify_url", f"{receiver.http_url}/bot")
    return {
        "slack": "slack://T0SECRET1/B0SECRET2/SECRETabcdefghijklmnop12",
        "discord": "discord://123456789012/SECRETabcdefghijklmnop12",
        "telegram": "tgram://123456789:SECRETabcdefghijklmnop12/100",
        "mattermost": f"mmost://{receiver.address}/SECRETabcdefghijklmnop12",
        "ntfy": f"ntfy://{receiver.address}/SECRETtopic?mode=private",
        "json": f"json://me:SECRETword@{receiver.address}/SECRETpath?-key=SECRETvalue",
    }


def text_in(payload):
    if payload.get("attachments"):
        return payload["attachments"][0]["text"]
    return payload.get("content") or payload.get("text") or payload["message"]


def failure_of(url):
    with pytest.raises(DeliveryError) as raised:
        send(url, title="Backup", body="done", level="info")
    return str(raised.value)


def test_webhook_gets_the_text_as_written(receiver):
    send(receiver.url, title="Backup", body=f"{COMMAND} {HOSTILE}", level="failure", link=LINK)
    [payload] = receiver.accepted
    assert (payload["title"], payload["type"]) == ("Backup", "failure")
    assert payload["message"] == f"{COMMAND} {HOSTILE}\n\n{LINK}"


def test_each_send_is_one_attempt_whatever_the_url_asks(receiver):
    receiver.answer(502, 502, 200)
    url = f"{receiver.url}?retry=3&optional=yes"
    assert [failure_of(url)[:8], failure_of(url)[:8]] == ["HTTP 502", "HTTP 502"]
    send(url, title="Backup", body="done", level="success")
    assert (len(receiver.requests), len(receiver.accepted)) == (3, 1)


def test_discord_does_not_retry_a_rate_limit_by_itself(receiver, urls):
    receiver.answer(429)
    assert "HTTP 429" in failure_of(urls["discord"])
    assert len(receiver.requests) == 1


@pytest.mark.parametrize("service", LIMITS)
def test_refusal_gives_the_status_and_no_secret_reaches_the_error_or_log(service, receiver, urls, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.answer(403)
    failure = failure_of(urls[service])
    assert failure.startswith("HTTP 403")
    assert "SECRET" not in failure + caplog.text


@pytest.mark.parametrize("url", ["json://{}/SECRETpath", "mailto://{}?from=a@example.com&to=b@example.com"])
def test_closed_port_is_named_as_the_cause(url):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    assert failure_of(url.format(f"127.0.0.1:{port}")) == "Connection refused"


def test_server_that_never_answers_is_given_up_on(monkeypatch):
    monkeypatch.setattr(channels, "TIME_LIMIT_SECS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert "no answer within" in failure_of(f"json://127.0.0.1:{server.getsockname()[1]}/?rto=600")


def test_threads_each_hear_their_own_cause():
    def refused_with(status):
        with HttpReceiver() as receiver:
            receiver.answer(status)
            return failure_of(receiver.url)[:8]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(refused_with, range(500, 508))) == [f"HTTP {n}" for n in range(500, 508)]


@pytest.mark.parametrize("service", CHATS)
def test_chat_message_mentions_nobody_and_stays_in_its_code_block(service, receiver, urls):
    send(f"{urls[service]}?format=markdown", title=HOSTILE, body=HOSTILE, level="info", link=LINK)
    [payload] = receiver.accepted
    text = text_in(payload)
    assert not re.search(r"@[\w&]|<!", text)
    opening, closing = ("<pre>", "</pre>") if service == "telegram" else ("```", "```")
    inside = re.fullmatch(rf"{opening}(.*){closing}\s+{re.escape(LINK)}", text, re.DOTALL)[1]
    assert closing not in inside
    assert html.unescape(inside).replace(GAP, "").strip() == f"{HOSTILE}\n\n{HOSTILE}"
    if service in ("slack", "telegram"):
        assert "<" not in inside


@pytest.mark.parametrize("service", LIMITS)
def test_command_arrives_unchanged(service, receiver, urls):
    send(urls[service], title="Approve?", body=COMMAND, level="warning")
    assert COMMAND in html.unescape(text_in(receiver.accepted[0]))


def test_ntfy_is_never_told_to_render_markdown(receiver, urls):
    send(f"{urls['ntfy']}&format=markdown", title="a\r\nX-Click: b", body="**x**", level="info")
    assert "X-Markdown" not in receiver.headers[0]
    assert "X-Click" not in receiver.headers[0]
    assert receiver.accepted == [{"topic": "SECRETtopic", "title": "a X-Click: b", "message": "**x**"}]


@pytest.mark.parametrize("filler", ["word <&> ", "\N{GRINNING FACE}"])
@pytest.mark.parametrize("service", LIMITS)
def test_long_text_is_cut_to_one_message_with_its_link(service, filler, receiver, urls):
    url = urls[service] + ("&" if "?" in urls[service] else "?") + "overflow=split"
    send(url, title="Backup", body=filler * 50_000, level="info", link=LINK)
    [payload] = receiver.requests
    text = text_in(payload)
    assert CUT_MARK in text
    assert text.endswith(LINK)
    size = len(text.encode()) if service == "ntfy" else len(text.encode("utf-16-le")) // 2
    assert LIMITS[service] / 2 < size <= LIMITS[service]


def test_long_title_is_cut_with_a_mark(receiver):
    send(receiver.url, title="t" * 1000, body="done", level="info")
    assert receiver.accepted[0]["title"] == "t" * (250 - len(CUT_MARK)) + CUT_MARK


def test_control_characters_are_shown_escaped(receiver):
    send(receiver.url, title="", body="a\x1b[2K\rb\0\u202e\ud800", level="info")
    assert receiver.accepted[0]["message"] == r"a\x1b[2K\rb\x00\u202e\ud800"


def test_message_without_a_body_is_still_sent(receiver):
    send(receiver.url, title="Backup", body=" ", level="info")
    assert receiver.accepted[0]["message"] == "Backup"


def test_mail_is_plain_text_and_takes_no_header_from_the_title(mailbox):
    title = "Hi\r\nBcc: thief@example.com =?utf-8?q?x=0Ay?="
    send(f"{mailbox.url}&format=html", title=title, body=f"{HOSTILE}\n.\n{COMMAND}", level="info", link=LINK)
    [mail] = mailbox.messages
    assert mailbox.recipients == [["owner@example.com"]]
    assert mail["Bcc"] is None
    assert mail["Subject"].replace(GAP, "") == "Hi Bcc: thief@example.com =?utf-8?q?x=0Ay?="
    assert mail.get_content_type() == "text/plain"
    assert mail.get_content() == f"{HOSTILE}\n.\n{COMMAND}\n\n{LINK}\n"


def test_refused_mail_gives_the_reply(mailbox):
    mailbox.answer("452 Mailbox full")
    assert failure_of(mailbox.url) == "SMTP 452: Mailbox full"
    assert mailbox.messages == []


def test_usable_urls_have_no_fault(urls, mailbox):
    assert {fault_in(url) for url in [*urls.values(), mailbox.url]} == {None}


@pytest.mark.parametrize(
    "url", ["", "SECRET", "SECRET://x", "tgram://SECRET", "slack://SECRET!/x/y", "json://a/?method=SECRET"]
)
def test_fault_is_explained_without_the_url(url, caplog):
    caplog.set_level(logging.DEBUG)
    fault = fault_in(url)
    assert fault.startswith("Apprise cannot use this URL: ")
    assert "secret" not in (fault + caplog.text).lower()
