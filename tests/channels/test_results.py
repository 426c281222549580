"""Results in a chat: their formatting, their parts and their files, and channels that change."""

import json
from types import SimpleNamespace

import pytest

from tareas_beat.delivery.chat_listeners import ChatListeners
from tareas_beat.delivery.chat_services import ChatServices
from tests.support.model_server import text
from tests.support.reports import REPORT, TABLE
from tests.support.servers import wait_for
from tests.support.telegram_server import TelegramServer


def attach(bench, run, name, data):
    values = {"run": run.id, "name": name, "size": len(data), "data": data}
    bench.sql(
        "INSERT INTO run_files (run_id, name, size, content) VALUES (:run, :name, :size, :data)", **values
    )


@pytest.mark.parametrize("kind", ["telegram", "slack", "ntfy"])
def test_a_report_is_formatted_and_its_file_follows(chat, model):
    model.replies(text(REPORT))
    run = chat.bench.work(chat.bench.create(name="12\xa0GB"))
    attach(chat.bench, run, "año.csv", b"a,b\r\n\xff")
    result, *rest = chat.sent()
    for shown in ("12\xa0GB", "12\xa0%", "👩\u200d💻", TABLE, "◦ inner", "Files: año.csv (6 bytes)"):
        assert shown in result.text
    if chat.kind == "telegram":
        assert (result.marked("bold")[1:], result.marked("pre")) == (["Sales", "up"], [TABLE])
        assert (result.marked("text_link")[0], result.marked("mention", "url")) == ("the chart", [])
        assert rest[0].document == ("año.csv", b"a,b\r\n\xff")
    elif chat.kind == "slack":
        blocks = json.dumps(result.body["blocks"])
        assert '"text": "up", "style": {"bold": true}' in blocks and '"url": "http://127' not in blocks
        assert chat.server.files == [(chat.server.chat, "año.csv", b"a,b\r\n\xff")]
    else:
        assert "content_type" not in result.raw and "the chart (https://e.test/a_b)" in result.text
        assert (rest[0].raw["attachment"]["name"], rest[0].raw["attachment"]["size"]) == ("año.csv", 6)


def test_what_a_service_refuses_goes_plainly_or_is_named(chat, model):
    model.replies(text(REPORT))
    run = chat.bench.work(chat.bench.create())
    attach(chat.bench, run, "empty.txt", b"")
    chat.stop()
    chat.server.fail(400 if chat.kind == "telegram" else "invalid_blocks", times=1)
    [result] = chat.sent()
    assert "the chart (https://e.test/a_b)" in result.text and "@everyone" not in result.text
    [delivery] = chat.bench.transcript(run).deliveries
    assert (delivery.status, delivery.attempts) == ("sent", 1)
    assert "empty.txt" in result.text and delivery.error.startswith("empty.txt was not sent")


@pytest.mark.parametrize("kind", ["telegram"])
def test_a_long_result_comes_once_in_parts_that_each_take_a_reply(chat, monkeypatch):
    rows = [f"{n:>5}  😀  @here" for n in range(600)]
    run = chat.bench.work(chat.bench.create("\n".join(["Rows", *rows]), model="script"))
    server, count = chat.server, chat.server._count_against_rates

    def limited_after_the_first(to):
        count(to)
        if not server.messages:
            server.fail(429, times=1)

    server.retry_after = 0
    monkeypatch.setattr(server, "_count_against_rates", limited_after_the_first)
    parts = chat.sent()
    assert [part.marked("bold") for part in parts] == [[f"task ({n}/3)"] for n in (1, 2, 3)]
    assert [row for part in parts for row in part.marked("pre")[0].splitlines()] == ["Rows", *rows]
    assert [(d.status, d.attempts) for d in chat.bench.transcript(run).deliveries] == [("sent", 2)]
    chat.say("Why?", reply_to=parts[0])
    assert chat.queued().reply_to == run.id


def test_listeners_follow_the_settings(bench):
    def settings_with(table):
        bench.configure(table)
        return bench.ctx.settings

    with TelegramServer() as first, TelegramServer() as second:
        versions = [settings_with(table) for table in (first.table("phone"), second.table("phone"), "")]
        ctx = SimpleNamespace(db=bench.ctx.db)
        listeners = ChatListeners(ctx, ChatServices())
        try:
            for ctx.settings, polling in zip(
                versions, [(True, False), (False, True), (False, False)], strict=True
            ):
                listeners.follow()
                wait_for(
                    lambda wanted=polling: (first.polling, second.polling) == wanted, what="the listeners"
                )
        finally:
            listeners.close()
