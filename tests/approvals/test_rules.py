"""Rules, in runs: who may write them, what they cover, and when they end."""

import pytest

from tareas import ConflictError, InputError
from tests.support.model_server import terminal, text


def does(model, *commands):
    """One reply for each command, and then an answer."""
    model.respond_with(lambda r: terminal(commands[r.turn]) if r.turn < len(commands) else text("done"))


def actions(run):
    return [step for step in run.steps if step.kind != "reply"]


def test_a_rule_covers_agent_script_precheck_and_verify_and_is_recorded(bench, model):
    does(model, "echo a | wc -c")
    checks = {"allow": ["wc *", "echo *"], "precheck": "echo go", "verify": "echo fine"}
    run = bench.work(bench.create(**checks))
    assert run.status == "succeeded"
    assert [(step.permit, step.rules) for step in actions(run)] == [
        ("rule", ("echo *",)),
        ("rule", ("echo *", "wc *")),
        ("rule", ("echo *",)),
    ]
    assert "<rule>wc *</rule>" in model.requests[0].instructions
    assert bench.work(bench.create("$ echo a", model="script", name="b", **checks)).status == "succeeded"


def test_a_request_says_why_and_suggests_what_would_have_covered_the_past(bench, model):
    task = bench.create(allow=["wc *"])
    for command in ("echo 2027-06-01", "uname", "echo 2027-06-02 | wc -c"):
        does(model, command)
        run = bench.work(task)
        bench.scheduler.cancel(run)
    [asked] = run.approvals
    assert (asked.suggested_rules, asked.past_covered, asked.past_requests) == (("echo <####-##-##>",), 1, 2)
    assert asked.why == 'No rule covers "echo 2027-06-02".'


def test_a_granted_rule_joins_allow_counts_its_uses_and_ends_when_revoked(bench, model):
    does(model, "echo 1 | wc -c", "echo 2 | wc -l")
    run = bench.work(task := bench.create(allow=["wc *"]))
    bench.scheduler.approve(run.approvals[0], rules=["echo *"], lasting="30d")
    assert [(step.permit, step.rules) for step in actions(bench.resume(run))] == [
        ("approval", ()),
        ("grant", ("echo *", "wc *")),
    ]
    assert not bench.scheduler.permits(task, "echo 3").asks
    [grant] = bench.scheduler.grants()
    assert (grant.kind, grant.command, grant.uses, bool(grant.expires_at)) == ("rule", "echo *", 1, True)
    bench.scheduler.revoke(grant)
    assert bench.work(task).status == "waiting"


def test_an_exact_grant_is_never_read_as_a_rule(bench, model):
    does(model, "echo *")
    bench.scheduler.approve(bench.work(task := bench.create()).approvals[0], always=True)
    assert [bench.scheduler.permits(task, command).asks for command in ("echo *", "echo a")] == [False, True]


def test_a_bad_rule_approves_nothing(bench, model):
    does(model, "ls")
    [asked] = bench.work(bench.create()).approvals
    with pytest.raises(InputError, match="Nothing was approved"):
        bench.scheduler.approve(asked, rules=["ls *", "ls | wc"])
    assert (bench.scheduler.approvals(), bench.scheduler.grants()) == ([asked], [])


@pytest.mark.parametrize(
    ("before", "edit", "status"),
    [
        (["echo *"], {"allow": None}, "waiting"),
        ([], {"allow": ["echo *"]}, "succeeded"),
        ([], {"allow": ["echo *"], "prompt": "Other"}, "waiting"),
        ([], {"allow": ["echo *"], "precheck": "true"}, "waiting"),
        (["echo *"], {"always_ask": ["echo *"]}, "waiting"),
    ],
)
def test_a_queued_run_follows_a_change_of_rules(bench, model, before, edit, status):
    does(model, "echo a")
    run = bench.scheduler.run(task := bench.create(allow=before))
    bench.scheduler.edit(task, **edit)
    assert bench.resume(run).status == status


@pytest.mark.parametrize("options", [{"trusted": True}, {"allow": ["touch *", "echo *"]}])
def test_always_ask_beats_trust_and_rules_and_cannot_be_granted(bench, model, marker, options):
    does(model, "echo a", f"echo b; touch {marker}")
    run = bench.work(bench.create(always_ask=["touch *"], **options))
    [asked] = run.approvals
    assert (asked.once_only, asked.suggested_rules, marker.exists()) == (True, (), False)
    for grant in ({"always": True}, {"rules": ["touch *"]}):
        with pytest.raises(ConflictError, match="always_ask names it"):
            bench.scheduler.approve(asked, **grant)
    bench.scheduler.approve(asked)
    assert (bench.resume(run).status, marker.exists()) == ("succeeded", True)


def test_rest_of_run_covers_one_run_but_not_always_ask(bench, model, marker):
    does(model, "echo 1", "echo $HOME", f"touch {marker}", "echo 4")
    run = bench.work(task := bench.create(always_ask=["touch *"]))
    bench.scheduler.approve(run.approvals[0], rest_of_run=True)
    run = bench.resume(run)
    assert (run.status, marker.exists()) == ("waiting", False)
    bench.scheduler.approve(run.approvals[1])
    assert [s.permit for s in actions(bench.resume(run))] == ["approval", "rest_of_run"] * 2
    assert bench.work(task).status == "waiting"


def test_unused_exact_grants_leave_the_prompt_but_still_hold(bench, model):
    task = bench.create()
    for day in range(1, 6):
        does(model, "echo daily", f"echo day-{day}")
        run = bench.work(task)
        while run.status == "waiting":
            bench.scheduler.approve(run.approvals[-1], always=True)
            run = bench.resume(run)
    told = model.requests[-1].instructions
    assert [word in told for word in ("daily", "day-1", "day-2", "day-3", "day-4")] == [
        True,
        False,
        False,
        True,
        True,
    ]
    assert not bench.scheduler.permits(task, "echo day-1").asks


WISHES = {"allow": ["echo *"], "hosts": ["example.com"], "readable": ["~/a"], "outside_sandbox": ["git push"]}
NEW = {"action": "create", "name": "bot", "schedule": "daily", "prompt": "Go"}


def options_of(task):
    return {name: list(getattr(task, name)) for name in WISHES if getattr(task, name)}


@pytest.mark.parametrize("trusted", [False, True])
def test_what_an_agent_proposes_holds_after_one_approval(site, trusted):
    site.configure("[scheduler]\nagents_may_trust = true\n[scheduler.agents]\nsandbox = true")
    made = site.scheduler.call(NEW | WISHES | {"trusted": trusted})
    assert site.scheduler.call(NEW | WISHES | {"trusted": trusted})["id"] == made["id"]
    task, [asked] = site.scheduler.get("bot"), site.scheduler.approvals()
    assert (options_of(task), task.trusted, "has been asked" in made["message"]) == ({}, False, True)
    assert asked.kind == ("trust" if trusted else "rules")
    assert 'allow = ["echo *"]' in asked.command
    site.scheduler.approve(asked)
    assert site.scheduler.call(NEW | WISHES | {"trusted": trusted})["id"] == made["id"]
    task = site.scheduler.get("bot")
    assert (options_of(task), task.trusted, site.scheduler.approvals()) == (WISHES, trusted, [])


def test_an_agents_edit_suspends_a_persons_rules_until_they_agree(site):
    task = site.create(always_ask=["rm *"], sandbox=True, **WISHES)
    for prompt in ("One", "Two"):
        assert site.scheduler.call({"action": "edit", "id": task.id, "prompt": prompt})["ok"]
    edited, [asked] = site.scheduler.get(task), site.scheduler.approvals()
    assert (options_of(edited), edited.always_ask, asked.command[-3:]) == ({}, ("rm *",), "Two")
    site.scheduler.approve(asked)
    assert options_of(site.scheduler.get(task)) == WISHES


def test_a_proposal_changes_nothing_until_it_is_approved(site):
    task = site.create(trusted=True, always_ask=["rm *"], allow=["ls"])
    site.scheduler.call({"action": "edit", "id": task.id, "always_ask": ["nothing"], "allow": ["bash *"]})
    [asked] = site.scheduler.approvals()
    assert (site.scheduler.get(task), "any code" in asked.why) == (task, True)
    assert 'It removes "rm *" from always_ask.' in asked.why
    site.scheduler.edit(task, prompt="Other")
    with pytest.raises(ConflictError, match="withdrawn"):
        site.scheduler.approve(asked)


@pytest.mark.parametrize(("sandbox", "rule"), [(False, "grep a logs/<####-##-##>"), (True, "grep *")])
def test_arguments_are_left_open_only_for_the_sandbox(bench, model, sandbox, rule):
    does(model, command := "grep a logs/2027-06-01")
    [asked] = bench.work(task := bench.create(sandbox=sandbox)).approvals
    assert asked.suggested_rules == bench.scheduler.permits(task, command).suggested_rules == (rule,)
    bench.scheduler.approve(asked, rules=[rule])
    bench.scheduler.edit(task, sandbox=False)
    assert bench.scheduler.permits(task, "grep a ~/.ssh/id_ed25519").asks


def test_a_guard_written_as_in_other_tools_stops_a_trusted_command_or_is_refused(site):
    rules = ["git push:*", "rm -rf *"]
    with pytest.raises(InputError, match="use always_ask"):
        site.create(trusted=True, outside_sandbox=rules)
    task = site.create(trusted=True, always_ask=rules)
    commands = ("git push origin main", "rm -f -r a", "rm a")
    assert [site.scheduler.permits(task, command).asks for command in commands] == [True, True, False]
