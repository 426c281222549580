"""Both kinds of ntfy channel, against the real server: what wakes a phone, and what the quota is kept for."""

import pytest

from tests.channels.conftest import Chat
from tests.support.model_server.replies import terminal, text
from tests.support.ntfy_server import NtfyServer


@pytest.fixture(params=["two-way", "one-way"])
def phone(request, bench, tmp_path):
    with NtfyServer(tmp_path / "ntfy", access_control=True, visitor_message_daily_limit=10) as server:
        url = f"ntfy://127.0.0.1:{server.port}/{server.topic}?mode=private&token={server.token}"
        one_way = f'[channels]\ndefault = "{url}"'
        bench.configure(server.table("default") if request.param == "two-way" else one_way)
        chat = Chat(bench, "ntfy", server)
        yield chat
        chat.stop()


def test_a_request_wakes_the_phone_and_a_result_is_plain_text(phone, model):
    said = "The disk is full.\n\nOld builds take 40 GB."
    model.replies(text("**2*3** is in `a_b`, see [this](https://e.test/x)"), terminal("rm -r b", text=said))
    task = phone.bench.create()
    phone.bench.work(task)
    phone.bench.work(task)
    result, request = phone.sent()
    assert result.text.endswith("\n2*3 is in a_b, see this (https://e.test/x)")
    assert "content_type" not in result.raw and "priority" not in result.raw
    assert request.raw["priority"] == 4 and "Old builds take 40 GB." in request.text


def test_results_leave_the_end_of_the_quota_to_requests_and_alerts(phone):
    bench = phone.bench
    task = bench.create("$ seq 10000 11000", model="script", trusted=True)
    short = bench.create("Hello", name="Short", model="script")
    runs = [bench.work(each) for each in (task, short, task, task, short)]
    *_, cut = sent = phone.sent()
    assert len(sent) == 6 and f"Read it all with: tareas log {runs[3].id[:8]}" in cut.text
    [dropped] = bench.transcript(runs[-1]).deliveries
    assert dropped.status == "failed" and "kept for requests and alerts" in dropped.error

    bench.scheduler.edit(task.id, prompt="$ seq 10000 12000; false")
    bench.work(task)
    bench.scheduler.edit(short.id, prompt="$ true")
    bench.work(short)
    alert, request = phone.sent()[6:]
    assert "failed" in alert.raw["title"] and "approval needed" in request.raw["title"]


@pytest.mark.parametrize("kind", ["ntfy", "telegram"])
def test_an_edit_adds_a_button_that_runs_the_task_as_it_is_now(chat):
    bench = chat.bench
    task = bench.create("$ echo old", model="script")
    bench.work(task)
    chat.sent()
    bench.scheduler.edit(task.id, prompt="$ echo new")
    [request] = chat.sent()
    assert "has been edited" in request.text and {"Approve", "Deny"} < {*request.buttons}
    chat.server.press(request, "Run as it is now", chat.ids["approver"])
    assert bench.resume(chat.queued()).approvals[0].command == "echo new"
    assert "to start the edited task" in chat.sent()[0].text
