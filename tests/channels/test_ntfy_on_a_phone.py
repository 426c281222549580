"""Both kinds of ntfy channel, against the real server: what wakes a phone, and what the quota is kept for."""

import apprise
import httpx2
import pytest

from tareas.channels.apprise import ntfy_access
from tareas.channels.content.ntfy_limits import spare_messages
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
    runs = [bench.work(each) for each in (task, short, task, task, short, short)]
    *_, cut, notice = sent = phone.sent()
    assert notice.raw["title"] == "Tareas: results are not being sent"
    assert len(sent) == 7 and f"Read it all with: tareas log {runs[3].id[:8]}" in cut.text
    [dropped] = bench.transcript(runs[-1]).deliveries
    assert dropped.status == "failed" and "kept for requests and alerts" in dropped.error

    bench.scheduler.edit(task.id, prompt="$ seq 10000 12000; false")
    bench.work(task)
    bench.scheduler.edit(short.id, prompt="$ true")
    bench.work(short)
    alert, request = phone.sent()[7:]
    assert "failed" in alert.raw["title"] and "approval needed" in request.raw["title"]


def test_a_server_with_no_quota_set_keeps_next_to_nothing_back(tmp_path):
    with NtfyServer(tmp_path) as server:
        account = httpx2.get(f"{server.url}/v1/account", trust_env=False).json()
    assert spare_messages(account) == 17_180


def test_a_one_way_channel_to_the_cloud_asks_ntfy_sh_and_logs_no_topic(monkeypatch, caplog):
    asked = []

    def answer(_, request):
        asked.append(str(request.url))
        return httpx2.Response(403)

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", answer)
    caplog.set_level("INFO", "httpx2")
    plugin = apprise.Apprise.instantiate("ntfy://family-alerts")
    ntfy_access.require_protected_topics(plugin)
    ntfy_access.spare_messages(plugin)
    assert asked == ["https://ntfy.sh/family-alerts/auth", "https://ntfy.sh/v1/account"]
    assert "/v1/account" in caplog.text and "family-alerts" not in caplog.text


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
