"""A request stays true while it waits: its precheck, its task's edits, its grants and its denial."""

from datetime import timedelta

import pytest

from tareas import ConflictError, InputError
from tareas.operations.approvals import granting, request_details
from tareas.rules.looking import only_looks
from tareas.store.upkeep import pruning
from tests.support.model_server.replies import call, terminal, text
from tests.support.site import now


def slot(bench, task):
    """Fires the task's next slot, and takes its run as far as it goes."""
    made = bench.fire(bench.scheduler.get(task.id).next_run_at)
    # A slot that waits its turn comes with a recheck, which is the run outside the schedule.
    return [bench.resume(run) for run in sorted(made, key=lambda run: not run.manual)][-1]


def request_of(bench, run, number=0):
    return bench.transcript(run).approvals[number]


@pytest.fixture
def down(tmp_path):
    (path := tmp_path / "down").touch()
    return path


def watchdog(bench, down, prompt="$ echo restart", **options):
    check = f"test -f {down}"
    usual = {"model": "script", "schedule": "every 5m", "precheck": check, "allow": [check, "true"]}
    return bench.create(prompt, **usual | options)


@pytest.mark.parametrize("overlap", ["skip", "queue", "allow"])
def test_a_restart_is_withdrawn_when_the_server_has_recovered(bench, down, overlap):
    task = watchdog(bench, down, overlap=overlap)
    first = slot(bench, task)
    if overlap != "allow":
        if overlap == "queue":
            held = slot(bench, task)
        still = slot(bench, task)
        assert (still.status, [step.kind for step in still.steps]) == ("skipped", ["precheck"])
    assert request_of(bench, first).status == "pending"
    down.unlink()
    healthy = slot(bench, task)
    with pytest.raises(ConflictError, match=f"withdrawn: the precheck of run {healthy.id[:8]} found nothing"):
        bench.scheduler.approve(first.approvals[0].id)
    assert (bench.transcript(first).status, bench.scheduler.get(task.id).blocked) == ("cancelled", False)
    assert len(bench.titles()) == 1
    if overlap == "queue":
        assert bench.resume(held).status == "skipped"


def test_the_first_slot_that_waits_its_turn_rechecks_too(bench, down):
    task = watchdog(bench, down, overlap="queue")
    first = slot(bench, task)
    down.unlink()
    held, recheck = sorted(bench.fire(bench.scheduler.get(task.id).next_run_at), key=lambda run: run.manual)
    assert (bench.resume(recheck).status, recheck.cause) == ("skipped", "schedule")
    assert (request_of(bench, first).status, bench.resume(held).status) == ("cancelled", "skipped")


@pytest.mark.parametrize("overlap", ["skip", "allow"])
def test_a_precheck_that_marks_mail_as_seen_loses_neither_its_request_nor_later_mail(bench, down, overlap):
    down.write_text("first mail")
    check = f"grep . {down} && : > {down}"
    task = watchdog(bench, down, precheck=check, trusted=True, always_ask=["echo"], overlap=overlap)
    first = slot(bench, task)
    assert (slot(bench, task).status, request_of(bench, first).status) == ("skipped", "pending")
    down.write_text("second mail")
    later = slot(bench, task)
    if overlap == "skip":
        assert "may mark what it prints as seen" in later.reason
        bench.scheduler.approve(first.approvals[0].id)
        assert bench.resume(first).status == "succeeded"
        later = slot(bench, task)
    assert (later.status, later.steps[0].output.strip()) == ("waiting", "second mail")


@pytest.mark.parametrize(
    ("check", "told"),
    [("if test -f {0}; then echo Down; else exit 1; fi", False), ("sh -c 'test -f {0}'", True)],
)
def test_a_precheck_that_only_looks_or_prints_nothing_is_run_again(bench, down, check, told):
    task = watchdog(bench, down, precheck=check.format(down), trusted=True, always_ask=["restart"])
    bench.scheduler.edit(task.id, prompt="$ restart")
    first = slot(bench, task)
    down.unlink()
    slot(bench, task)
    assert request_of(bench, first).status == "cancelled"
    assert ("may still be needed" in bench.notices()[-1][1]) == told


def test_which_prechecks_only_look():
    looking = [
        'if curl -fsS -o /dev/null "$URL"; then exit 1; fi',
        "! systemctl is-active web 2>&1",
        "[ -f x ]",
    ]
    marking = [
        "./mail.sh",
        "cat new | tee -a seen",
        "cat new >> seen",
        "curl -sX POST x",
        "echo $(pop)",
        "cat (",
    ]
    assert [*filter(only_looks, looking + marking)] == looking


def test_a_waiting_edit_is_withdrawn_and_can_be_denied_for_a_time(bench, model, down, tmp_path):
    (folder := tmp_path / "app").mkdir()
    edit = call("write_file", {"path": "a.txt", "content": "x"})
    model.respond_with(lambda request: text("Left") if request.turn else edit)
    check = f"test -f {down}"
    task = bench.create(schedule="every 5m", precheck=check, allow=[check], workdir=folder, tools=["edit"])
    first = slot(bench, task)
    down.unlink()
    slot(bench, task)
    assert (request_of(bench, first).kind, request_of(bench, first).status) == ("edit", "cancelled")
    down.touch()
    second = slot(bench, task)
    bench.scheduler.deny(second.approvals[0].id, lasting="1h")
    bench.resume(second)
    later = slot(bench, task)
    assert (later.approvals, later.steps[2].status, [*folder.iterdir()]) == ([], "denied", [])


def test_a_run_that_is_stopped_halfway_tells_people(bench, down):
    task = watchdog(bench, down, "$ true\n$ echo restart")
    slot(bench, task)
    down.unlink()
    slot(bench, task)
    title, body = bench.notices()[-1]
    assert title.endswith("request withdrawn") and "already taken 1 step" in body


def test_a_change_that_is_undone_withdraws_a_watchers_request(bench, down):
    check = f"cat {down}"
    task = watchdog(bench, down, precheck=check, allow=[check], only_if_changed=True)
    first = slot(bench, task)
    bench.scheduler.approve(first.approvals[0].id)
    assert bench.resume(first).status == "succeeded"
    down.write_text("new")
    second = slot(bench, task)
    slot(bench, task)
    assert request_of(bench, second).status == "pending"
    down.write_text("")
    slot(bench, task)
    assert request_of(bench, second).status == "cancelled"


def test_a_later_precheck_never_asks_and_its_failure_is_no_alert(bench, down):
    task = watchdog(bench, down, precheck=f"cat {down}", allow=[])
    first = slot(bench, task)
    assert "Overlap" in slot(bench, task).reason
    bench.scheduler.approve(first.approvals[0].id)
    bench.resume(first)
    unasked = slot(bench, task)
    assert (unasked.status, unasked.approvals, unasked.steps) == ("skipped", [], [])
    bench.scheduler.edit(task.id, allow=[f"cat {down}"])
    down.unlink()
    broken = slot(bench, task)
    assert broken.status == "skipped" and "No such file" in broken.output
    assert (request_of(bench, first, 1).status, bench.scheduler.get(task.id).failures) == ("pending", 0)


def test_rechecks_do_not_pile_up_without_a_worker(bench, down):
    task = watchdog(bench, down)
    slot(bench, task)
    made = [bench.fire(bench.scheduler.get(task.id).next_run_at)[0].status for _ in range(3)]
    assert made == ["queued", "skipped", "skipped"]


@pytest.mark.parametrize("case", ["input", "verify", "another precheck"])
def test_a_request_that_the_precheck_cannot_judge_stays(bench, down, case):
    task = watchdog(bench, down, **{"prompt": "$ true", "verify": "echo ok"} if case == "verify" else {})
    first = bench.resume(bench.scheduler.run(task.id, input="order 7" if case == "input" else None))
    if case == "another precheck":
        bench.scheduler.edit(task.id, precheck="false", allow=["false"])
    down.unlink()
    assert slot(bench, task).steps == []
    assert request_of(bench, first).status == "pending"


def test_changes_stay_for_review_and_cannot_be_denied_for_a_time(bench, down, tmp_path):
    (folder := tmp_path / "app").mkdir()
    (folder / "broken").touch()
    options = {"precheck": "test -f broken", "writes": "review", "workdir": str(folder), "trusted": True}
    task = watchdog(bench, down, "$ echo fixed > app.py", allow=[], **options)
    first = slot(bench, task)
    (folder / "broken").unlink()
    slot(bench, task)
    with pytest.raises(InputError, match="Only a command or a call"):
        bench.scheduler.deny(first.approvals[0].id, lasting="2h")
    bench.scheduler.approve(first.approvals[0].id)
    assert bench.resume(first).status == "succeeded" and request_of(bench, first).status == "approved"


def test_a_denial_for_a_time_stops_the_asking_and_never_pauses_the_task(bench, down):
    task = watchdog(bench, down, pause_after_failures=2)
    first = slot(bench, task)
    denied = bench.scheduler.deny(first.approvals[0].id, "I am on it", lasting="2h")
    assert denied.denied_until - denied.decided_at == timedelta(hours=2)
    assert bench.resume(first).status == "failed"
    with bench.ctx.db.write() as tx:
        pruning.prune_runs(tx, None, now() + timedelta(days=1), 100)
    told = len(bench.titles())
    for _ in range(2):
        later = slot(bench, task)
        assert (later.status, later.approvals) == ("skipped", []) and "I am on it" in later.reason
    assert (len(bench.titles()), bench.scheduler.get(task.id).status) == (told, "active")
    assert bench.work(watchdog(bench, down, name="Other", schedule="manual")).status == "waiting"

    assert bench.scheduler.deny(denied.id, lasting="0s").denied_until is None
    again = slot(bench, task)
    bench.scheduler.deny(again.approvals[0].id, lasting="1h")
    bench.scheduler.cancel(again.id)
    bench.sql("UPDATE approvals SET denied_until = :at WHERE denied_until IS NOT NULL", at=now())
    assert slot(bench, task).status == "waiting"


def test_an_agent_is_told_of_the_denial_and_its_words_are_shown(bench, model):
    restart = terminal("systemctl restart web", text="The worker leaks memory.")
    model.replies(restart, text("Not restarted."), restart, text("Still down."))
    task = bench.create(schedule="every 5m")
    first = slot(bench, task)
    assert first.approvals[0].agent_words == "The worker leaks memory."
    assert "| The worker leaks memory." in bench.notices()[0][1]
    for wrong in ("soon", "400d", ""):
        with pytest.raises(InputError):
            bench.scheduler.deny(first.approvals[0].id, lasting=wrong)
    bench.scheduler.deny(first.approvals[0].id, lasting="2h")
    bench.resume(first)
    later = slot(bench, task)
    assert later.status == "skipped" and "denied this until" in later.steps[1].output


@pytest.mark.parametrize("kind", [{}, {"schedule": "manual", "oneshot": True}])
def test_a_request_from_before_an_edit_can_run_the_task_as_it_is_now(bench, kind):
    task = bench.create("$ echo old", model="script", **kind)
    old = bench.resume(bench.scheduler.run(task.id, input="order 7"))
    with pytest.raises(ConflictError, match="already about the task as it is now"):
        bench.scheduler.rerun(old.approvals[0].id)
    for prompt, outdated in (("$ echo new", True), ("$ echo old", False), ("$ echo new", True)):
        bench.scheduler.edit(task.id, prompt=prompt)
        assert request_of(bench, old).before_edit == outdated
    new = bench.resume(bench.scheduler.rerun(old.approvals[0].id))
    assert (new.input, new.approvals[0].command, new.approvals[0].before_edit) == (
        "order 7",
        "echo new",
        False,
    )
    with pytest.raises(ConflictError, match="to start the edited task"):
        bench.scheduler.approve(old.approvals[0].id)


@pytest.mark.parametrize("end", ["deny", "cancel", "delete"])
def test_an_approved_command_that_will_never_run_is_withdrawn(bench, model, end):
    model.replies(terminal("echo a", "echo b"))
    task = bench.create()
    run = bench.work(task)
    first, second = run.approvals
    bench.scheduler.approve(second.id)
    getattr(bench.scheduler, end)({"deny": first, "cancel": run, "delete": task}[end].id)
    shown = request_details.find(bench.ctx, second.id)
    assert shown.approval.status == "cancelled" and "approved by" in shown.unanswered.why_withdrawn


def test_an_old_request_neither_claims_nor_undoes_a_later_grant(bench):
    task = bench.create("$ echo a", model="script")
    old = bench.work(task)
    bench.scheduler.approve(old.approvals[0].id, always=True)
    bench.resume(old)
    bench.scheduler.revoke(bench.scheduler.grants()[0].id)
    bench.scheduler.approve(bench.work(task).approvals[0].id, always=True)
    shown = request_details.find(bench.ctx, old.approvals[0].id)
    granting.undo(bench.ctx, old.approvals[0].id)
    assert (shown.grants, shown.regranted, len(bench.scheduler.grants())) == ([], True, 1)
