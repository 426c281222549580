"""A delivery is a job of its own, which outlasts a channel's bad moments and never touches the run."""

from datetime import timedelta

import pytest

from tareas import InputError
from tareas.operations.notices import notices
from tareas_beat.delivery.chat_services import ChatServices
from tareas_beat.delivery.delivery_sender import DeliverySender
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


def test_a_request_for_approval_carries_its_command_and_no_link_to_this_machine(service):
    run = service.run_now(service.create("$ df -h", model="script", notify=["inbox"]))
    approval = service.wait_for_approval(run)
    [message] = wait_for(lambda: service.inbox.accepted, what="the message")
    assert "df -h" in message["message"]
    assert f"tareas approve {approval.id[:8]}" in message["message"]
    assert "127.0.0.1" not in message["message"]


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


def test_the_link_is_given_when_it_leads_to_the_service(bench):
    with HttpReceiver() as hook:
        for web in (
            'host = "0.0.0.0"',
            'public_url = "http://localhost:80"',
            'public_url = "https://t.example"',
        ):
            bench.configure(f'[channels]\ndefault = "{hook.url}"\n[web]\n{web}')
            run = bench.work(bench.create("Hello", model="script"))
            send_due(bench)
    assert [m["message"] for m in hook.accepted] == [
        "Hello",
        "Hello",
        f"Hello\n\nhttps://t.example/runs/{run.id}",
    ]


def test_a_dead_recipient_never_makes_another_get_a_message_again(bench):
    with SmtpReceiver() as mail:
        mail.unknown = {"gone@example.com", "left@example.com"}
        url = f"{mail.url},gone@example.com&cc=left@example.com,boss@example.com"
        bench.configure(f'[channels]\ndefault = "{url}"')
        run = bench.work(bench.create("Hello", model="script"))
        for _ in range(2):
            send_due(bench)
            bench.sql("UPDATE deliveries SET not_before = :at", at=now())
        assert bench.transcript(run).deliveries[0].error == "SMTP 550: No such user"
        mail.unknown = set()
        send_due(bench)
    assert sorted(to.partition("@")[0] for [to] in mail.recipients) == ["boss", "gone", "left", "owner"]
    assert bench.transcript(run).deliveries[0].status == "sent"


def test_news_of_the_installation_goes_to_every_channel_when_none_is_the_default(bench):
    with HttpReceiver() as one, HttpReceiver() as other:
        bench.configure(f'[channels]\none = "{one.url}"\nother = "{other.url}"')
        with bench.ctx.db.write() as tx:
            for _ in range(5):
                notices.about_installation(bench.ctx, tx, "Trouble", "No worker.", "failure")
        send_due(bench)
        bench.configure(f'[channels]\none = "{one.url}"\ndefault = "{other.url}"')
        sender = DeliverySender(bench.ctx, ChatServices())
        sender.send_without_database("Trouble", "The disk is full.", "failure")
        sender.close()
    assert [message["message"] for message in one.accepted] == ["No worker."] * 5
    assert [message["message"] for message in other.accepted] == ["No worker."] * 5 + ["The disk is full."]
