import base64
import html
import logging
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tareas.channels.apprise import sending
from tareas.channels.apprise.sending import DeliveryError, OneWayChannel, fault_in, send
from tareas.channels.content.links import leads_elsewhere
from tareas.channels.content.message import Attachment, Content, Progress
from tareas.channels.content.splitting import CUT_MARK
from tests.support.receivers import HttpReceiver, MatrixReceiver, SmtpReceiver
from tests.support.reports import REPORT, TABLE

GAP = "\N{ZERO WIDTH SPACE}"
LINK = "http://127.0.0.1:8765/approvals/a_b_c?x=1"
COMMAND = "ssh me@host 'grep -c a_b_c *.log' < in > out && echo `date` :ok: \\n"
HOSTILE = (
    "@everyone a@here @someone <!channel> <@U123> <@&42> ``` [x](http://e.test) <a href='e'>x</a> </pre>"
)
CSV = Attachment("año.csv", 6, lambda: b"a,b\r\n\xff")
CHATS = ["slack", "discord", "telegram", "mattermost"]
LIMITS = {"slack": 4000, "discord": 2000, "telegram": 4096, "mattermost": 4000, "ntfy": 4096, "json": 32768}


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
    monkeypatch.setattr(N_MGR["slack"], "request_rate_per_sec", 0)
    return {
        "slack": "slack://T0SECRET1/B0SECRET2/SECRETabcdefghijklmnop12",
        "discord": "discord://123456789012/SECRETabcdefghijklmnop12",
        "telegram": "tgram://123456789:SECRETabcdefghijklmnop12/100",
        "mattermost": f"mmost://{receiver.address}/SECRETabcdefghijklmnop12",
        "ntfy": f"ntfy://{receiver.address}/SECRETk3Jx9QmP2vLw8RtY5nBc?mode=private",
        "json": f"json://me:SECRETword@{receiver.address}/SECRETpath?-key=SECRETvalue",
    }


def text_in(payload):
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
    monkeypatch.setattr(sending, "TIME_LIMIT_SECS", 0.1)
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
    assert receiver.accepted == [
        {"topic": "SECRETk3Jx9QmP2vLw8RtY5nBc", "title": "a X-Click: b", "message": "**x**"}
    ]


@pytest.mark.parametrize("filler", ["word <&> ", "\N{GRINNING FACE}"])
@pytest.mark.parametrize("service", [*CHATS, "ntfy"])
def test_long_text_is_split_and_a_retry_repeats_no_part(service, filler, receiver, urls):
    receiver.answer(200, 502)
    body = "\n".join(f"line{n} {filler * 10}".strip() for n in range(300))
    channel, content, progress = (
        OneWayChannel(urls[service]),
        Content("Backup", body, "info", LINK),
        Progress(),
    )
    with pytest.raises(DeliveryError):
        channel.send(content, progress)
    channel.send(content, progress)
    texts = [text_in(payload) for payload in receiver.accepted]
    assert re.findall("line.*?(?=</pre>|\n)", html.unescape("\n".join(texts))) == body.split("\n")
    assert [text.endswith(LINK) for text in texts] == [False] * (len(texts) - 1) + [True]
    for text in texts[:-1]:
        size = len(text.encode()) if service == "ntfy" else len(text.encode("utf-16-le")) // 2
        assert LIMITS[service] / 2 < size <= LIMITS[service]


def test_past_fifty_parts_text_is_cut_and_a_webhook_gets_it_whole(receiver, urls):
    content = Content("Backup", "word " * 30_000 + "end", "info", if_cut="See the log.")
    for service in ("discord", "json"):
        OneWayChannel(urls[service]).send(content, Progress())
    *parts, whole = map(text_in, receiver.accepted)
    assert (len(parts), whole) == (50, content.text)
    assert "Backup (50/50)" in parts[-1] and f"{CUT_MARK}\n\nSee the log." in parts[-1]


def report(output=REPORT, **more):
    return Content("Weekly", "", "success", output=output, format="markdown", **more)


@pytest.mark.parametrize(
    ("service", "bold", "link"),
    [
        ("slack", "*up*", "<https://e.test/a_b|the chart>"),
        ("discord", "**up**", "[the chart](<https://e.test/a_b>)"),
        ("telegram", "<b>up</b>", '<a href="https://e.test/a_b">the chart</a>'),
    ],
)
def test_markdown_is_written_in_the_services_own_and_plainly_if_refused(service, bold, link, receiver, urls):
    receiver.answer(400)
    OneWayChannel(urls[service]).send(report(), Progress())
    styled, plain = map(text_in, receiver.requests)
    assert f" {bold} " in styled and link in styled and TABLE in styled
    assert not re.search(r"(?<!\\)(<script|!\[|(href=\"|<|\]\()http://127)", styled)
    assert ("\\[y\\](javascript" if "**" in bold else " [y](javascript") in styled
    assert not re.search(r"@\w|<!", styled + plain)
    # Apprise rewrites the line ends and no-break spaces of Telegram's plain text.
    space, table = (" ", TABLE.replace("\n", "\r\n")) if service == "telegram" else ("\xa0", TABLE)
    assert f"Sales are up by 12{space}%: the chart (https://e.test/a_b)" in plain and table in plain


def test_mail_has_html_a_plain_part_and_the_files(mailbox):
    channel, content = OneWayChannel(mailbox.url), report(files=(CSV,))
    channel.send(content, Progress())
    mailbox.answer("552 Too large")
    channel.send(content, progress := Progress())
    mail, smaller = mailbox.messages
    page, plain = (mail.get_body([kind]).get_content() for kind in ("html", "plain"))
    assert "<strong>up</strong>" in page and "<td>Norte</td>" in page
    assert not re.search('<script|<img|href="(javascript|http://127)', page)
    assert "https://e.test/a_b" in plain and re.search("Norte.+1200", plain) and "border" not in plain
    assert [(file.get_filename(), file.get_payload(decode=True)) for file in mail.iter_attachments()] == [
        (CSV.name, CSV.read())
    ]
    assert (list(smaller.iter_attachments()), progress.refusals) == (
        [],
        "año.csv was not sent: SMTP 552: Too large",
    )


def test_files_go_to_the_services_that_take_them(receiver, urls):
    for service in ("json", "discord", "telegram", "slack"):
        OneWayChannel(urls[service]).send(report("Done.", files=(CSV,)), Progress())
    hook, *others = receiver.accepted
    assert base64.b64decode(hook["attachments"][0]["base64"]) == CSV.read()
    assert [(CSV.name, CSV.read()) in payload.values() for payload in others].count(True) == 2


def test_a_dead_chat_keeps_no_part_from_the_other(receiver, urls):
    receiver.refuses = lambda payload: payload["chat_id"] == 100
    channel, progress = OneWayChannel(f"{urls['telegram']}/200"), Progress()
    for _ in range(2):
        with pytest.raises(DeliveryError, match="HTTP 400"):
            channel.send(report("word " * 1000), progress)
    assert [payload["text"][:16] for payload in receiver.accepted] == ["<b>Weekly (1/2)<", "<b>Weekly (2/2)<"]


@pytest.mark.parametrize(("login", "logins"), [("bot:SECRETword", 1), ("given-token", 0)])
def test_matrix_keeps_its_session_until_the_server_ends_it(login, logins, monkeypatch):
    from apprise.plugins import N_MGR

    monkeypatch.setattr(N_MGR["matrix"], "request_rate_per_sec", 0)
    with MatrixReceiver() as matrix:
        channel = OneWayChannel(f"matrix://{login}@{matrix.address}/!room:test")
        for _ in range(3):
            channel.send(report(), Progress())
        assert (matrix.logins, len(matrix.accepted)) == (logins, 3)
        page = matrix.accepted[0]["formatted_body"]
        assert "<b>up</b>" in page and TABLE in page and not re.search(r"<script|<img|@\w", page)
        matrix.token = "another"
        with pytest.raises(DeliveryError, match="HTTP 401"):
            channel.send(report(), Progress())
        matrix.token = "given-token"
        channel.send(report(), Progress())
        assert matrix.logins == 2 * logins


def test_no_address_of_the_readers_own_device_is_worth_a_link():
    own = [
        "127.0.0.1:1",
        "127.1",
        "0.0.0.0",
        "[::1]",
        "[::]",
        "[::ffff:127.0.0.1]",
        "LOCALHOST.",
        "a.localhost",
    ]
    others = ["192.168.1.5:8765", "nas", "localhost.example"]
    assert [host for host in own + others if leads_elsewhere(f"http://{host}/runs")] == others


def test_long_title_is_cut_with_a_mark(receiver):
    send(receiver.url, title="t" * 1000, body="done", level="info")
    assert receiver.accepted[0]["title"] == "t" * (250 - len(CUT_MARK)) + CUT_MARK


def test_style_codes_are_dropped_and_other_control_characters_spelled_out(receiver):
    send(receiver.url, title="", body="a\x1b[2K\rb\0\u202e\ud800", level="info")
    assert receiver.accepted[0]["message"] == "a\n" + r"b\x00\u202e\ud800"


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
