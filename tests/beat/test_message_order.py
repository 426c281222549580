"""A task's messages keep their order on each channel, and none holds up the others for good."""

from datetime import timedelta

from tareas.operations.notices import notices
from tareas.store.deliveries import deliveries
from tareas.store.upkeep import agenda
from tareas_beat.delivery.chat_services import ChatServices
from tareas_beat.delivery.delivery_sender import DeliverySender
from tests.beat.test_delivery import send_due
from tests.support.receivers import SmtpReceiver
from tests.support.site import now


def titles(hook):
    return [message["title"] for message in hook.accepted]


def back_off(bench):
    bench.sql("UPDATE deliveries SET not_before = :at WHERE error IS NOT NULL", at=now() + timedelta(hours=1))


def make_due(bench):
    bench.sql("UPDATE deliveries SET not_before = :at WHERE not_before IS NOT NULL", at=now())


def age(bench):
    bench.sql("UPDATE deliveries SET created_at = :at", at=now() - timedelta(minutes=2))


def checking(bench, marker, name="check"):
    return bench.create(f"$ test -e {marker}", name=name, model="script", trusted=True, notify_on="failure")


def test_after_an_outage_failed_comes_before_recovered_and_other_tasks_do_not_wait(bench, hook, marker):
    task = checking(bench, marker)
    hook.answer(503)
    bench.work(task)
    age(bench)
    send_due(bench)
    back_off(bench)
    marker.touch()
    bench.work(task)
    bench.work(bench.create("Hello", name="other", model="script"))
    send_due(bench)
    assert titles(hook) == ["other"]
    with bench.ctx.db.read() as tx:
        assert agenda.read(tx, (), ()).delivery > tx.now, "beat would spin on the message that waits"
    make_due(bench)
    send_due(bench)
    assert titles(hook) == ["other", "check: failed", "check: recovered"]


def test_news_of_the_installation_keeps_its_order(bench, hook):
    hook.answer(503)
    for title in ("Down", "Working again"):
        with bench.ctx.db.write() as tx:
            notices.about_installation(bench.ctx, tx, title, "Text.", "info")
        send_due(bench)
    make_due(bench)
    send_due(bench)
    assert titles(hook) == ["Down", "Working again"]


def test_a_second_beat_waits_for_the_message_that_the_first_is_sending(bench, hook):
    task = bench.create("Hello", model="script")
    bench.work(task)
    bench.work(task)
    with bench.ctx.db.write() as tx:
        assert deliveries.claim(tx, timedelta(minutes=1), [])
    assert not DeliverySender(bench.ctx, ChatServices()).dispatch()


def test_a_request_waits_only_a_minute_behind_a_message_that_does_not_get_through(bench, hook):
    task = bench.create("Hello", model="script")
    hook.answer(500)
    bench.work(task)
    send_due(bench)
    back_off(bench)
    bench.scheduler.edit(task.id, prompt="$ true")
    bench.work(task)
    send_due(bench)
    assert titles(hook) == []
    age(bench)
    send_due(bench)
    assert titles(hook) == ["task: approval needed"]


def test_a_dead_recipient_keeps_later_messages_from_the_others_for_only_a_minute(bench):
    with SmtpReceiver() as mail:
        mail.unknown = {"gone@example.com"}
        bench.configure(f'[channels]\ndefault = "{mail.url},gone@example.com"')
        task = bench.create("Hello", model="script")
        bench.work(task)
        bench.work(task)
        send_due(bench)
        assert len(mail.messages) == 1
        age(bench)
        make_due(bench)
        send_due(bench)
    assert len(mail.messages) == 2


def test_a_summary_goes_before_a_later_result_and_ends_with_each_tasks_latest_news(bench, hook, marker):
    for number in range(3):
        bench.work(checking(bench, marker, f"early {number}"))
    task = checking(bench, marker)
    bench.work(task)
    send_due(bench)
    bench.sql("UPDATE deliveries SET counted_at = :at", at=now() - timedelta(minutes=2))
    marker.touch()
    bench.work(task)
    send_due(bench)
    assert len(hook.accepted) == 3, "recovered went ahead of the summary that holds failed"
    bench.scheduler.edit(task.id, prompt="Hello", notify_on="always")
    bench.work(task)
    send_due(bench)
    assert titles(hook)[3:] == ["Tareas: 2 more alerts", "check"]
    assert "several:\ncheck: recovered" in hook.accepted[3]["message"]
