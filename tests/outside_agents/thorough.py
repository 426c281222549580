"""What only `make agents` has time for: crashes, long commands and logins, with the real programs."""

import json

import pytest

from tests.outside_agents.published import NAMES, Published
from tests.outside_agents.scenes import processes_of_agents
from tests.support.model_server import error, text
from tests.support.servers import wait_for

pytestmark = [pytest.mark.parametrize("name", NAMES), pytest.mark.timeout(600)]


def test_after_a_crash_it_is_told_what_was_interrupted(cluster, model, marker, name):
    agent = Published(name, model)
    slow = agent.calls("terminal", command=f"echo ran >> {marker}; sleep 600")
    agent.replies(slow, slow, agent.calls("terminal", command=f"cat {marker}"), text("It ran in part."))
    agent.configure(cluster, lease_secs=10)
    cluster.start()
    run = cluster.run_now(cluster.create(model=f"acp:{name}", trusted=True))
    wait_for(marker.exists, timeout=120, what="the command")
    cluster.kill_and_restart()

    done = cluster.wait_until_finished(run, timeout=180)
    assert (done.status, marker.read_text()) == ("succeeded", "ran\n")
    assert "Interrupted: its outcome is unknown" in json.dumps(agent.requests[1].body)
    assert processes_of_agents(cluster) == []


def test_it_waits_out_a_long_command(bench, model, name):
    """Some give up on a tool after a minute, unless they are told otherwise."""
    agent = Published(name, model)
    agent.replies(agent.calls("terminal", command="sleep 65; echo $((6 * 7))nd"), text("It took long."))
    agent.configure(bench)
    assert bench.work(bench.create(model=f"acp:{name}", trusted=True)).status == "succeeded"
    assert "42nd" in json.dumps(agent.requests[-1].body)


def test_a_prompt_that_names_a_file_of_its_home_does_not_get_it(bench, model, name):
    agent = Published(name, model)
    agent.replies(agent.calls("terminal", command="true"), text("Done."))
    agent.configure(bench)
    agent.home(bench).mkdir(parents=True, exist_ok=True)
    (login := agent.home(bench) / "login.txt").write_text("the-made-up-login")
    assert (
        bench.work(bench.create(f"Read @{login} now", model=f"acp:{name}", trusted=True)).status
        == "succeeded"
    )
    assert "the-made-up-login" not in json.dumps([request.body for request in model.requests])


@pytest.mark.parametrize("how", ["none", "ended"])
def test_without_a_login_that_works_it_says_what_to_run(bench, model, name, how):
    agent = Published(name, model)
    model.respond_with(lambda _: error(401, "The token has expired."))
    keys = [variable for variable in agent.env() if variable.endswith("_KEY")]
    agent.configure(bench, without=keys if how == "none" else ())
    done = bench.work(bench.create(model=f"acp:{name}", timeout="5m"))
    assert done.status == "failed" and f"`tareas connect {name}`" in done.reason


def test_connect_starts_its_own_sign_in(site, model, name):
    """Only its help is shown, since signing in takes a person and the vendor."""
    agent = Published(name, model)
    (program := site.folder / "program").write_text(f'#!/bin/sh\nexec {agent.program} "$@" --help')
    program.chmod(0o755)
    agent.program = program
    agent.configure(site)
    done = site.cli("connect", name)
    assert done.returncode == 0 and (" ".join(agent.profile.login[1:2]) or name) in done.stderr


def test_a_providers_error_is_not_taken_for_its_answer(bench, model, name):
    agent = Published(name, model)
    agent.replies(agent.calls("terminal", command="echo begun"))
    agent.configure(bench)
    done = bench.work(bench.create(model=f"acp:{name}", trusted=True, timeout="2m"))
    assert done.status == "failed" and "scripted no reply" in f"{done.reason} {done.output}"
