"""An agent that goes wrong fails the run with the cause, within its limits, and leaves no process."""

import threading

import pytest

from tareas.store.ledger import daily_totals
from tareas_workers.engines.acp import lines
from tests.outside_agents.scenes import MODEL, Scripted, processes_of_agents, run, say
from tests.support.servers import wait_for


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (["exit", "out of memory"], "The agent scripted exited with status 3."),
        (["flood", "x"], "flooded its output: a line of over"),
        (["flood", "noise\n"], "flooded its output: over"),
        (["fail", -32603, "Internal error", {"details": "no credit"}], "It said: Internal error no credit"),
        (["end_with", {"stopReason": "refusal"}], "declined to do the task"),
        (["end_with", {"stopReason": "error"}], 'stopped with the reason "error"'),
        (["update", {"_meta": {"codex": {"threadStatus": {"type": "systemError"}}}}], "scripted failed."),
    ],
    ids=["exit", "line", "flood", "error", "refusal", "other-stop", "codex"],
)
def test_a_fault_fails_the_run_with_its_cause(bench, agent, action, cause, monkeypatch):
    monkeypatch.setattr(lines, "MOST_BYTES", 2**20)
    agent.does([["own_shell", "setsid -f sleep 600 >/dev/null 2>&1"], action])
    done = agent.work()
    assert done.status == "failed" and cause in done.reason
    assert action[0] != "exit" or done.output == "out of memory"
    assert processes_of_agents(bench) == []


def test_one_that_never_answers_is_ended_at_the_timeout(bench):
    done = Scripted(bench, command="sleep", args=["600"]).work(timeout="1s")
    assert (done.status, done.reason) == (
        "failed",
        "It reached its timeout of 1s while waiting for scripted.",
    )
    assert processes_of_agents(bench) == []


def test_a_cancel_ends_one_that_hangs(bench, agent):
    agent.does([["hang"]])
    started = bench.scheduler.run(bench.create(model=MODEL).id)
    attempt = bench.claim(started)
    (worker := threading.Thread(target=bench.carry_on, args=[attempt])).start()
    wait_for((agent.home / "heard").exists, what="the prompt")
    assert processes_of_agents(bench)

    bench.scheduler.cancel(started.id)
    attempt.lease.stop()
    worker.join()
    assert bench.transcript(started).status == "cancelled" and processes_of_agents(bench) == []


def test_one_that_is_not_installed_says_how_to_get_it(bench, tmp_path):
    bench.configure(f'[acp.codex]\nenv = {{ PATH = "{tmp_path}" }}')
    done = bench.work(bench.create(model="acp:codex"))
    assert done.status == "failed" and "npm install -g @agentclientprotocol/codex-acp" in done.reason


def test_an_ended_login_is_a_trouble_that_says_what_to_run(bench, agent):
    agent.does([["fail", -32000, "Authentication required"]])
    [trouble] = [t for t in bench.scheduler.get(agent.work().task_id).troubles if t.kind == "failing"]
    assert "Sign in with `tareas connect scripted`" in trouble.reason


def test_max_steps_caps_its_calls(agent):
    agent.does([run(f"echo {n}") for n in range(9)], [run("echo more")])
    done = agent.work(trusted=True, max_steps=3)
    assert done.status == "failed" and "max_steps, 3 turns" in done.reason
    assert [step.text for step in done.steps if step.kind == "command"] == ["echo 0", "echo 1"]
    assert "this is your last reply" in agent.heard[-1]
    assert (done.tokens, done.cost) == (0, None)


def test_max_steps_caps_the_calls_of_its_own_tools(agent):
    agent.does([*[["own_shell", "true"]] * 4, say("Done.")])
    assert "reached max_steps with tools of its own" in agent.work(max_steps=3).reason


def test_what_it_reports_is_counted_once_across_a_wait(bench, agent):
    def used(tokens, cost):
        spent = {"amount": cost, "currency": "USD"}
        return ["update", {"sessionUpdate": "usage_update", "used": tokens, "size": 9999, "cost": spent}]

    total = ["end_with", {"usage": {"totalTokens": 250}}]
    agent.does([used(100, 0.25), run("true")], [used(200, 0.75), say("Done."), total])
    parked = agent.work()
    assert (parked.tokens, parked.cost) == (100, 0.25)
    bench.scheduler.approve(parked.approvals[0].id)

    done = bench.resume(parked)
    assert (done.tokens, done.cost) == (350, 0.75)
    with bench.ctx.db.read() as tx:
        assert daily_totals.spent_today(tx, done.task_id)[0] == (350, 0.75)
