"""A delivery is a job of its own, which outlasts a channel's bad moments and never touches the run."""

from datetime import timedelta

import pytest

from tareas import InputError
from tareas_beat.chat_services import ChatServices
from tareas_beat.delivery_sender import DeliverySender
from tests.support.model_server import text
from tests.support.receivers import HttpReceiver, SmtpReceiver
from tests.support.servers import wait_for
from tests.support.site import now


def send_due(bench):
    sender = DeliverySender(bench.ctx, ChatServices())
    while sender.dispatch() or sender.busy_channels():
        sender.close()
    sender.close()


def test_a_receiver_that_fails_twice_gets_one_message_from_one_run(service, model):
    service.inbox.answer(502, 502)
    model.replies(text("All is well."))
    run = service.finish(service.create(name="Brief", notify=["inbox"]))
    wait_for(lambda: service.transcript(run).deliveries[0].status == "sent", what="the delivery")

    run = service.transcript(run)
    assert (run.status, run.deliveries[0].attempts, len(model.requests)) == ("succeeded", 3, 1)
    [message] = service.inbox.accepted
    assert message["title"] == "Brief"
    assert "All is well." in message["message"]


def test_a_request_for_approval_carries_its_command_and_a_link(service):
    run = service.run_now(service.create("$ df -h", model="script", notify=["inbox"]))
    approval = service.wait_for_approval(run)
    [message] = wait_for(lambda: service.inbox.accepted, what="the message")
    assert "df -h" in message["message"]
    assert f"http://127.0.0.1:8765/approvals/{approval.id}" in message["message"]


def test_notify_picks_channels_and_default_serves_the_rest(bench):
    with HttpReceiver() as hook, SmtpReceiver() as mail:
        bench.configure(f'[channels]\ndefault = "{hook.url}"\nmail = "{mail.url}"')
        for name, notify in (("unset", None), ("named", ["mail"]), ("silent", [])):
            bench.work(
                bench.create("Hello\nBcc: other@example.com", name=name, model="script", notify=notify)
            )
        send_due(bench)
    assert [message["title"] for message in hook.accepted] == ["unset"]
    assert [message["Subject"] for message in mail.messages] == ["named"]
    assert mail.recipients == [["owner@example.com"]]


@pytest.mark.parametrize(("notify", "cause"), [("json://127.0.0.1:9", "not a URL"), ("defualt", '"default"')])
def test_notify_takes_only_the_name_of_a_channel(bench, notify, cause):
    with pytest.raises(InputError, match=cause):
        bench.create(notify=[notify])


def test_a_request_that_was_decided_meanwhile_is_not_sent(bench):
    run = bench.work(bench.create("$ true", model="script"))
    bench.scheduler.deny(run.approvals[0].id)
    send_due(bench)
    assert [delivery.status for delivery in bench.transcript(run).deliveries] == ["dropped"]


def test_after_a_day_a_delivery_is_given_up_with_its_cause(bench):
    with HttpReceiver() as hook:
        hook.answer(500)
        bench.configure(f'[channels]\ndefault = "{hook.url}"')
        run = bench.work(bench.create("Hello", model="script"))
        bench.sql("UPDATE deliveries SET created_at = :at", at=now() - timedelta(days=1))
        send_due(bench)
    run = bench.transcript(run)
    assert (run.status, run.deliveries[0].status) == ("succeeded", "failed")
    assert "500" in run.deliveries[0].error
