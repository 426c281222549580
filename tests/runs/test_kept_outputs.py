"""A precheck that uses up what it prints loses nothing to a trial, a denial, a rerun or a retry."""

import re
from datetime import timedelta

import pytest

from tareas.operations.runs import kept_outputs
from tareas.store.upkeep import pruning
from tests.support.model_server.replies import call, terminal, text
from tests.support.site import now


@pytest.fixture
def mail(tmp_path):
    (path := tmp_path / "mail").write_text("mail 1\n")
    return path


def reader(bench, mail, prompt="Read the mail", **options):
    usual = {"schedule": "every 5m", "precheck": f"grep . {mail} && : > {mail}", "trusted": True}
    return bench.create(prompt, **usual | {"always_ask": ["touch"]} | options)


def slot(bench, task):
    [run] = bench.fire(bench.scheduler.get(task.id).next_run_at)
    return bench.resume(run)


def tried(bench, task, **changes):
    return bench.resume(bench.scheduler.trial(task, **changes))


def items(run):
    return sorted(s.output.strip() for s in run.steps if s.kind == "precheck" and s.exit_code == 0)


def prune(bench):
    with bench.ctx.db.write() as tx:
        pruning.prune_runs(tx, None, now() + timedelta(days=1), 100)
        pruning.prune_the_rest(tx, now() + timedelta(days=1), 100)


@pytest.fixture(autouse=True)
def summariser(model):
    model.respond_with(lambda request: text("Read"))


def told(model):
    return re.findall(r"precheck_output[^>]*>\n(mail \d)", str(model.requests[-1].body).replace("\\n", "\n"))


@pytest.mark.parametrize("watching", [False, True])
def test_the_next_real_run_gets_what_trials_used_up_and_gets_it_once(bench, model, mail, watching):
    task = reader(bench, mail, only_if_changed=watching)
    first = tried(bench, task)
    assert kept_outputs.KEPT in first.reason
    assert items(tried(bench, task)) == ["mail 1"]
    prune(bench)
    mail.write_text("mail 2\n")
    real = slot(bench, task)
    assert (real.status, told(model)) == ("succeeded", ["mail 1", "mail 2"])
    assert real.steps[1].reason.startswith(f"Kept from trial {first.id[:8]}") and not real.steps[1].permit
    assert slot(bench, task).status == "skipped"
    prune(bench)
    assert bench.sql("SELECT id FROM runs WHERE cause = 'trial'") == []


def test_a_one_shot_gets_it_though_its_precheck_now_finds_nothing(bench, model, mail):
    task = reader(bench, mail, schedule="manual", oneshot=True)
    tried(bench, task)
    assert (bench.work(task).status, told(model)) == ("succeeded", ["mail 1"])
    assert "This time the precheck found nothing" in str(model.requests[-1].body)


def test_items_wait_for_the_end_of_a_denial_and_other_work_goes_on(bench, model, mail):
    def agent(request):
        return text("Read") if request.turn or told(model) == ["mail 3"] else terminal("touch filed")

    model.respond_with(agent)
    task = reader(bench, mail)
    first = slot(bench, task)
    denial = bench.scheduler.deny(first.approvals[0].id, lasting="2h")
    assert bench.resume(first).status == "failed"
    assert items(slot(bench, task)) == []
    mail.write_text("mail 2\n")
    assert slot(bench, task).status == "skipped"
    mail.write_text("mail 3\n")
    other = slot(bench, task)
    assert (other.status, items(other)) == ("succeeded", ["mail 3"])
    bench.scheduler.deny(denial.id, lasting="0s")
    after = slot(bench, task)
    assert (after.status, told(model)) == ("waiting", ["mail 1", "mail 2"])
    assert slot(bench, task).steps == []
    bench.scheduler.approve(after.approvals[0].id)
    assert (bench.resume(after).status, slot(bench, task).status) == ("succeeded", "skipped")


@pytest.mark.parametrize("kind", [{}, {"schedule": "manual", "oneshot": True}])
def test_a_rerun_gets_the_items_of_the_runs_that_it_replaces_and_the_new_ones(bench, mail, kind):
    task = reader(bench, mail, "$ touch 1", model="script", **kind)
    run = bench.work(task)
    for n in (2, 3):
        mail.write_text(f"mail {n}\n")
        bench.scheduler.edit(task.id, prompt=f"$ touch {n}")
        run = bench.resume(bench.scheduler.rerun(run.approvals[0].id))
    assert (run.status, items(run)) == ("waiting", ["mail 1", "mail 2", "mail 3"])


@pytest.mark.parametrize("kind", [{}, {"schedule": "manual", "oneshot": True}])
def test_only_a_retry_gets_the_items_of_a_failed_run(bench, mail, kind):
    task = reader(bench, mail, "$ false", model="script", **kind)
    tried(bench, task)
    mail.write_text("mail 2\n")
    failed = bench.work(task)
    if not kind:
        assert items(slot(bench, task)) == []
    assert items(bench.resume(bench.scheduler.retry(failed.id))) == ["mail 1", "mail 2"]


def test_overlapping_runs_do_not_both_get_it(bench, model, mail):
    task = reader(bench, mail, overlap="allow")
    tried(bench, task)
    model.respond_with(lambda _: terminal("touch filed"))
    assert [items(slot(bench, task)) for _ in range(2)] == [["mail 1"], []]


def test_a_follower_gets_it_and_a_watching_script_finds_it_among_the_changes(bench, mail):
    first = bench.create("$ true", name="first", model="script", trusted=True)
    prompt = '$ grep ^+ "$TAREAS_CHANGES_FILE"'
    task = reader(bench, mail, prompt, model="script", only_if_changed=True, schedule=None, after="first")
    tried(bench, task)
    mail.write_text("mail 2\n")
    bench.work(first)
    assert bench.resume(bench.scheduler.runs(task.id)[0]).output == "+mail 1\n+mail 2"


def test_a_kept_output_beside_an_unchanged_one_leaves_the_baseline_whole(bench, mail):
    prompt, check = '$ grep ^[+-] "$TAREAS_CHANGES_FILE"', f"sh -c 'cat {mail}'"
    task = reader(bench, mail, prompt, model="script", only_if_changed=True, precheck=check)
    slot(bench, task)
    mail.write_text("mail 1\nmail 2\n")
    tried(bench, task)
    mail.write_text("mail 1\n")
    assert slot(bench, task).output == "+mail 2"
    mail.write_text("mail 3\n")
    assert slot(bench, task).output == "-mail 1\n+mail 3"


@pytest.mark.parametrize("case", ["only looks", "script", "draft precheck"])
def test_a_trial_leaves_nothing_that_would_mislead(bench, mail, case):
    options = {"only looks": {"precheck": f"grep . {mail}"}, "script": {"model": "script"}}.get(case, {})
    task = reader(bench, mail, **options)
    draft = {"precheck": "sh -c 'echo made up'"} if case == "draft precheck" else {}
    assert tried(bench, task, **draft).status == "succeeded"
    mail.write_text("")
    assert slot(bench, task).status == "skipped"


@pytest.mark.parametrize("origin", ["from_webhook = true", "vouched = false"])
def test_what_may_hold_a_strangers_input_reaches_no_trusted_run(bench, mail, origin):
    task = reader(bench, mail)
    tried(bench, task)
    bench.sql(f"UPDATE runs SET {origin}")
    assert slot(bench, task).status == "skipped"


def test_long_outputs_can_be_read_whole_and_what_does_not_fit_waits(bench, model, mail, monkeypatch):
    task = reader(bench, mail)
    mail.write_text("".join(f"{n:09}\n" for n in range(9000)))
    tried(bench, task)
    mail.write_text("mail 2\n")
    tried(bench, task)
    monkeypatch.setattr(kept_outputs, "_MOST_CHARACTERS", 100)
    model.replies(call("read_output", {"step": "0-10", "offset": 45_000, "length": 9}), text("Read"))
    run = slot(bench, task)
    assert (len(items(run)), run.steps[3].output[-9:]) == (1, "000004500")
    model.respond_with(lambda _: text("Read"))
    assert items(slot(bench, task)) == ["mail 2"]


@pytest.mark.parametrize("new_mail", ["", "mail 2\n"])
def test_a_trusted_run_looks_freely_but_asks_before_it_repeats_a_trial(bench, model, mail, new_mail):
    done = mail.with_name("done")
    work = [terminal("ls"), terminal(f"echo a >> {done}"), terminal(f"echo b >> {done}"), text("Done")]
    model.respond_with(lambda request: work[request.turn])
    task = reader(bench, mail)
    trial = tried(bench, task)
    mail.write_text(new_mail)
    run = slot(bench, task)
    [request] = run.approvals
    assert (run.status, request.command, done.read_text()) == ("waiting", f"echo a >> {done}", "a\nb\n")
    assert f"Kept from trial {trial.id[:8]}" in request.origin
    assert request.origin in bench.notices()[-1][1]
    assert ("found nothing to do" in request.origin) == (not new_mail)
    bench.scheduler.approve(request.id)
    run = bench.resume(run)
    assert (run.status, done.read_text()) == ("succeeded", "a\nb\na\nb\n")
    assert "may be out of date" in run.reason


def test_a_retry_does_not_repair_a_healthy_server_unasked(bench, mail):
    task = reader(bench, mail, "$ sh -c 'exit 3'", model="script")
    again = bench.resume(bench.scheduler.retry(slot(bench, task).id))
    assert again.status == "waiting" and "found nothing to do" in again.approvals[0].origin


def test_the_same_finding_is_kept_once_however_long_the_denial(bench, mail):
    task = reader(bench, mail, "$ touch 1", model="script", precheck="sh -c 'echo down'")
    first = slot(bench, task)
    bench.scheduler.deny(first.approvals[0].id, lasting="7d")
    bench.resume(first)
    assert [slot(bench, task).status for _ in range(3)] == ["skipped"] * 3
    assert len(bench.sql("SELECT run_id FROM snapshots")) == 1


def test_a_trial_with_an_input_keeps_its_items_for_a_run_without_one(bench, mail):
    task = reader(bench, mail)
    tried(bench, task, input="test")
    assert items(bench.resume(bench.scheduler.run(task.id, input="real"))) == []
    assert items(slot(bench, task)) == ["mail 1"]


def test_what_another_and_untrusted_precheck_printed_reaches_no_trusted_run(bench, mail):
    task = reader(bench, mail)
    tried(bench, task)
    bench.sql("UPDATE runs SET trusted = false, cause = 'manual'")
    bench.sql("UPDATE steps SET text = './other.sh'")
    assert slot(bench, task).status == "skipped"
