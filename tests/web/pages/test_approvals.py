from datetime import timedelta

from tareas.operations.approvals import approvals
from tests.support.site import now
from tests.web.pages.visitor import ask, status_of


def test_the_overview_opens_with_the_request_and_its_context(home, person):
    ask(home, task=home.create("Watch the disks", name="Disks", env="DEPLOY"), reason="See what is free")
    page = person.open("/")
    before_the_rest = page.text.partition("Next 24 hours")[0]
    for words in (
        "(1) Overview",
        "Disks",
        "df -h",
        "See what is free",
        "/srv/app",
        "DEPLOY",
        "Watch the disks",
    ):
        assert words in before_the_rest
    assert "expires in 1 d" in before_the_rest


def test_a_command_is_shown_whole_with_hidden_characters_spelled_out(home, person):
    long = "x" * 100_000
    approval = ask(home, f"ls \u202e\x1b[2K\r{long}\nrm a")
    page = person.open(f"/approvals/{approval.id}")
    assert f"ls \\u202e\\x1b[2K\\r{long} rm a" in page.text
    assert [tag for tag, _ in page.tags].count("mark") == 3


def test_approving_queues_the_run_and_is_audited_as_the_web(home, person):
    approval, other = ask(home), ask(home, "uptime")
    page = person.decide(approval, "approve")
    assert "approved by token holder (web)" in page.text and "uptime" not in page.text
    assert home.scheduler.get_run(approval.run_id).status == "queued"
    [event] = approvals.audit_trail(home.ctx, limit=1).items
    assert (event.action, event.door) == ("approved", "web")
    assert (status_of(home, other), home.scheduler.grants()) == ("pending", [])


def test_always_makes_a_grant_that_can_be_revoked(home, person):
    person.decide(ask(home), "always")
    page = person.open("/grants")
    assert "df -h" in page.text and "Used 0 times" in page.text
    revoked = person.submit(page, "/revoke")
    assert "no longer has a grant for: df -h" in person.open(revoked.url).text
    assert home.scheduler.grants() == []
    assert "Already revoked" in person.submit(page, "/revoke").text


def test_always_says_so_keeps_the_uses_of_an_earlier_grant_and_can_be_undone(home, person):
    task = home.create(overlap="allow")
    first, second = ask(home, task=task), ask(home, task=task)
    person.decide(first, "always")
    home.sql("UPDATE grants SET uses = 7")
    page = person.decide(second, "always")
    assert "always approved" in page.text and "Undo Always" in page.text
    assert [grant.uses for grant in home.scheduler.grants()] == [7]
    for _ in range(2):
        undone = person.submit(page, second.id, decision="undo")
        assert "has ended" in undone.text and "lways" not in undone.text
    assert (home.scheduler.grants(), status_of(home, second)) == ([], "approved")


def test_prose_is_shown_as_written_and_a_command_is_spelled_out(home, person):
    words = "12\xa0GB \U0001f469\u200d\U0001f4bb\u3000ok"
    approval = ask(home, "echo 12\xa0GB", reason=f"\x1b[31m{words}\r\n\u202e")
    page = person.decide(approval, "deny", reason=words)
    assert f">{words}\n\\u202e<" in page.source and f"<bdi>{words}</bdi>" in page.source
    assert "echo 12\\xa0GB" in page.text


def test_a_denial_keeps_its_reason(home, person):
    approval = ask(home)
    assert (
        "denied by token holder (web): Not today" in person.decide(approval, "deny", reason="Not today").text
    )
    assert "Not today" in person.open(f"/runs/{approval.run_id}").text


def test_a_form_without_a_decision_decides_nothing(home, person):
    approval = ask(home)
    assert person.decide(approval, "").status == 400
    assert status_of(home, approval) == "pending"


def test_a_late_answer_says_what_happened_instead(home, person):
    approval = ask(home)
    page = person.open("/")
    home.scheduler.deny(approval.id)
    late = person.submit(page, approval.id, decision="approve")
    assert (late.status, "was already denied" in late.text) == (409, True)
    assert status_of(home, approval) == "denied"


def test_an_expired_request_has_no_buttons_even_before_beat_notices(home, person):
    approval = ask(home)
    home.sql("UPDATE approvals SET expires_at = :past", past=now() - timedelta(minutes=1))
    page = person.open(f"/approvals/{approval.id}")
    assert "expired Nothing was run" in page.text
    assert [address.rpartition("/")[2] for address in page.forms] == ["logout"]


def test_a_request_for_trust_shows_the_definition_and_offers_no_always(home, person):
    create = {"action": "create", "name": "Sweep", "schedule": "daily", "prompt": "Sweep up", "trusted": True}
    home.scheduler.call(create)
    [approval] = home.scheduler.approvals()
    page = person.open(f"/approvals/{approval.id}")
    assert 'schedule = "daily"' in page.text and "Sweep up" in page.text and "Always" not in page.text
    person.decide(approval, "approve")
    assert home.scheduler.get(approval.task_id).trusted


def test_a_long_queue_shows_the_oldest_and_counts_the_rest(home, person):
    for number in range(7):
        ask(home, f"echo number-{number}")
    text = person.open("/").text
    assert "number-4" in text and "number-5" not in text and "2 more" in text
    assert "number-6" in person.open("/approvals").text


def test_an_agent_that_would_end_a_pause_is_decided_on_like_any_request(home, person):
    task = home.scheduler.pause(home.create(trusted=True))
    home.scheduler.call({"action": "resume", "id": task.id})
    [approval] = home.scheduler.approvals()
    assert "Exactly this task will be resumed" in person.open("/").text
    person.decide(approval, "approve")
    assert home.scheduler.get(task).status == "active"
