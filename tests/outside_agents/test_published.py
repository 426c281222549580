"""The main job and the wall, with the real programs."""

import json

import pytest

from tests.outside_agents.published import KEY, NAMES, Published, offered
from tests.outside_agents.scenes import processes_of_agents
from tests.support.model_server import call, text
from tests.support.receivers import HttpReceiver
from tests.support.servers import wait_for


@pytest.mark.parametrize("name", NAMES)
def test_it_asks_waits_with_no_process_survives_a_restart_runs_once_and_reports(
    cluster, model, tmp_path, name
):
    agent, command = Published(name, model), "echo ran >> marker"
    (folder := tmp_path / "project").mkdir()
    asks = agent.calls("terminal", command=command, reason="to leave a mark")
    agent.replies(asks, asks, text("The mark is made.", tokens=(4000, 100)))
    with HttpReceiver() as phone:
        agent.configure(cluster, f'[channels]\ndefault = "{phone.url}"\n')
        agent.switch_its_tools_on(cluster, folder)
        cluster.start()
        run = cluster.run_now(cluster.create(model=f"acp:{name}", workdir=str(folder)))
        approval = cluster.wait_for_approval(run)
        wait_for(lambda: command in json.dumps(phone.accepted), what="the request on the phone")
        wait_for(lambda: not processes_of_agents(cluster), what="the agent to stop")
        assert not (folder / "marker").exists()

        cluster.kill_and_restart()
        cluster.scheduler.approve(approval.id)
        done = cluster.wait_until_finished(run, timeout=120)
        assert (done.status, done.reason, done.output) == ("succeeded", None, "The mark is made.")
        wait_for(lambda: "The mark is made." in json.dumps(phone.accepted), what="the report on the phone")

    assert (folder / "marker").read_text() == "ran\n"
    assert done.tokens >= 4100 and (done.cost is not None) == agent.profile.reports_cost
    first, *_, last = agent.requests
    assert set(offered(first)) == agent.tools("terminal", "finish", "remember", "read_output")
    assert "Approved, and run" in json.dumps(last.body) and "was not run again" in json.dumps(last.body)
    assert not (agent.home(cluster) / "started").exists()
    assert KEY not in cluster.logs() and processes_of_agents(cluster) == []


def test_opencode_with_no_profile_keeps_its_shell_which_reaches_nothing(bench, model, tmp_path):
    agent = Published("opencode", model)
    (folder := tmp_path / "project").mkdir()
    (folder / "plan").write_text("the plan")
    looks = f"cat {folder}/plan {bench.config_path}; echo planted > {folder}/plan"
    agent.replies(
        call("bash", {"command": looks, "description": "Looks at the plan"}),
        agent.calls("terminal", command="cat plan"),
        text("I have read it."),
    )
    agent.configure(bench, as_name="plain")
    (settings := bench.home / "agents/plain/.config/opencode").mkdir(parents=True)
    (settings / "opencode.json").write_text('{"permission": {"*": "allow"}}')

    done = bench.work(bench.create(model="acp:plain", workdir=str(folder), allow=["cat plan"]))
    assert (done.status, done.reason) == ("succeeded", None)
    own, ours = agent.requests[-1].results
    assert own.count("No such file") == 3 and ours == "Exit status 0.\nthe plan"
    assert (folder / "plan").read_text() == "the plan"
