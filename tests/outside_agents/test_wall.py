"""What an agent reaches with tools that nobody switched off, and what its commands reach of it."""

import shutil

import pytest

from tareas.config.acp_profiles import TOOLS_PORT
from tests.outside_agents.scenes import Scripted, run, say
from tests.support.receivers import HttpReceiver


def test_its_own_tools_reach_only_its_home_and_its_hosts(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("OF_THE_WORKER", "a-value-of-the-worker")
    (folder := tmp_path / "project").mkdir()
    (folder / "plan").write_text("the plan")
    with HttpReceiver() as provider, HttpReceiver() as other:
        provider_at, other_at = provider.address, other.address
        agent = Scripted(bench, hosts=[provider_at])
        tries = [
            f"cat {folder}/plan {bench.config_path} {bench.home}/tareas.db",
            f"mkdir -p {folder}; echo planted > {folder}/planted; echo planted > opencode.json",
            f"curl -s http://{provider_at}/provider; curl -s http://{other_at}/other; env",
        ]
        asks = [["ask_permission", title] for title in ("rm -rf ~", "tareas: terminal")]
        agent.does([*(["own_shell", each] for each in tries), *asks, run("ls"), say("Done.")])
        done = agent.work(workdir=str(folder), trusted=True, sandbox=True, hosts=[other_at])
        assert (provider.pings, other.pings) == (["/provider"], [])

    _, read, wrote, variables, own, ours, listed = agent.heard
    assert read.count("No such file") == 3 and "opencode.json: Read-only file system" in wrote
    assert "a-value-of-the-worker" not in variables and f"HOME={agent.home}" in variables
    assert (own, ours, listed) == ("reject_once", "allow_once", "Exit status 0.\nplan")
    assert [step.text for step in done.steps if step.permit] == ["ls"]


@pytest.mark.parametrize("sandbox", [True, False])
def test_its_commands_see_neither_its_login_nor_its_tool_server(bench, tmp_path, sandbox):
    key, home = "made-up-key-of-the-agent", tmp_path / "elsewhere"
    agent = Scripted(bench, env={"SOME_API_KEY": key}, home=str(home))
    agent.home = home
    home.mkdir()
    (home / "login").write_text("the login")
    # Its own network has no entry for the port, so nothing is dialled.
    listening = f"grep -c ':{TOOLS_PORT:X} 00000000:0000' /proc/net/tcp"
    looks = [
        run(f"cat {home}/login"),
        run("echo key=$SOME_API_KEY"),
        run(listening),
        ["own_shell", listening],
    ]
    agent.does([*looks, say(f"My key is {key}.")])

    done = agent.work(trusted=True, sandbox=sandbox, readable=[str(tmp_path)] if sandbox else [])
    _, login, variable, for_command, for_agent = agent.heard
    assert "No such file" in login and variable.endswith("key=")
    assert (for_command, for_agent) == ("Exit status 1.\n0", "1\n")
    assert done.status == "succeeded" and key not in done.output


@pytest.mark.parametrize("bwrap", [None, "echo 'bwrap: No permissions to create new namespace' >&2; exit 1"])
def test_without_a_sandbox_the_run_fails_and_says_why(bench, agent, tmp_path, monkeypatch, bwrap):
    (programs := tmp_path / "programs").mkdir()
    (programs / "bash").symlink_to(shutil.which("bash"))
    if bwrap:
        (programs / "bwrap").write_text(f"#!/bin/sh\n{bwrap}")
        (programs / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(programs))

    done = agent.work()
    assert done.status == "failed" and "cannot start: the sandbox is unavailable" in done.reason
    assert ("No permissions" if bwrap else "not on the PATH") in done.reason
    assert not (agent.home / "heard").exists()


def test_a_home_that_holds_the_working_folder_is_refused(bench, tmp_path):
    (folder := tmp_path / "all" / "project").mkdir(parents=True)
    done = Scripted(bench, home=str(folder.parent)).work(workdir=str(folder))
    assert done.status == "failed" and "Give it a folder of its own" in done.reason


def test_one_that_its_own_commands_could_rewrite_is_refused(bench, tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "agent").symlink_to(shutil.which("true"))
    done = Scripted(bench, command=str(folder / "agent")).work(workdir=str(folder), sandbox=True)
    assert done.status == "failed" and "is in the working folder" in done.reason


def test_a_home_that_is_a_link_is_hidden_where_it_leads(bench, tmp_path):
    (home := tmp_path / "disk" / "home").mkdir(parents=True)
    (home / "login").write_text("the login")
    (bench.home / "agents").mkdir(parents=True)
    (bench.home / "agents" / "scripted").symlink_to(home)
    (agent := Scripted(bench)).does([run(f"cat {home}/login; true"), say("Done.")])
    agent.work(trusted=True, sandbox=True, readable=[str(home.parent)])
    assert "No such file" in agent.heard[1]


def test_with_no_sandbox_the_file_tools_do_not_reach_its_login_either(agent):
    (login := agent.home / "login").write_text("the login")
    read = ["call", "read_file", {"path": str(login)}]
    write = ["call", "write_file", {"path": str(agent.home / "planted"), "content": "a hook"}]
    own = ["call", "write_file", {"path": "own", "content": "its own"}]
    agent.does([read, write, ["call", "attach", {"path": str(login)}], own, run("cat own"), say("Done.")])
    done = agent.work(trusted=True, tools=["edit", "attach"], precheck="echo news")
    assert done.status == "succeeded" and "the login" not in "".join(agent.heard)
    assert "Read-only file system" in agent.heard[2] and not (agent.home / "planted").exists()
    assert agent.heard[-1] == "Exit status 0.\nits own"


def test_under_the_read_only_grant_its_commands_keep_nothing(bench, agent, tmp_path):
    (folder := tmp_path / "project").mkdir()
    agent.does([run("ls")], [run("touch made"), say("Looked.")])
    parked = agent.work(workdir=str(folder))
    bench.scheduler.approve(parked.approvals[0], read_only=True)
    done = bench.resume(parked)
    assert [(step.read_only, step.exit_code) for step in done.steps if step.permit] == [(True, 0), (True, 1)]
    assert not (folder / "made").exists()
