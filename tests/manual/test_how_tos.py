"""Follows the how-tos that show no file of examples/. Those files have tests of their own."""

import re
import subprocess

import pytest

from tareas.operations.config.sync import sync
from tests.manual.generating import ROOT
from tests.outside_agents.scenes import MODEL, Scripted, approved, run, say
from tests.support.servers import need
from tests.support.web import serving
from tests.web.pages.visitor import Visitor
from tests.workspace.scenes import fill


@pytest.fixture
def database():
    return "sqlite"


def blocks(page, language="sh"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/how-to" / page).read_text(), re.DOTALL)


def sh(site, commands):
    env = site.env | {"HOME": str(site.folder)}
    done = subprocess.run(["sh", "-ec", commands], env=env, cwd=site.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_team(bench):
    add, create, audit, remove = blocks("team.md")
    tokens = [re.search(r"[\w-]{32,}", sh(bench, line))[0] for line in add.splitlines()]
    sh(bench, create)
    [request] = bench.resume(*bench.scheduler.runs()).approvals
    with serving(bench) as served, served.client() as first, served.client() as second:
        for browser, token in zip((first, second), tokens, strict=True):
            browser.get("/login", params={"token": token})
        on_call, support = Visitor(first), Visitor(second)
        page = support.open(f"/approvals/{request.id}")
        assert "df -h" in page.text and 'value="approve"' not in page.source
        on_call.decide(request, "approve")
        assert bench.resume(*bench.scheduler.runs()).status == "succeeded"
        assert re.search(r"on-call.*approved|approved.*on-call", sh(bench, audit))
        sh(bench, remove)
        assert "df -h" not in first.get(f"/approvals/{request.id}").text


def test_moving_from_cron(bench, monkeypatch):
    monkeypatch.setenv("HOME", str(bench.folder))
    bring, run_now, resume = blocks("cron.md")
    (bench.folder / "jobs").write_text(*blocks("cron.md", "crontab"))
    (bench.folder / "notes").write_text("Keep me")
    sh(bench, f"crontab() {{ cat jobs; }}\n{bring}")
    [task] = bench.scheduler.list()
    assert (task.status, task.cron) == ("paused", "30 2 * * *")
    sh(bench, run_now)
    assert bench.resume(*bench.scheduler.runs()).status == "succeeded"
    assert (bench.folder / "notes.tgz").exists() and bench.notices()[-1][1] == "Saved"
    sh(bench, resume)
    assert bench.scheduler.get(task).status == "active"


def test_your_own_agent(bench, monkeypatch):
    """A scripted agent stands in for opencode, which tests/outside_agents runs."""
    need("bwrap", "apt install bubblewrap")
    need("make", "apt install make")
    monkeypatch.setenv("HOME", str(bench.folder))
    app = fill(bench.folder / "app", {"Makefile": "test:\n\tgrep -q right answer\n", "answer": "wrong\n"})
    Scripted(bench).does([run("make test"), run("echo right > answer")], [run("make test"), say("Fixed.")])
    [config] = blocks("own-agent.md", "toml")
    bench.configure(bench.config_path.read_text() + config.replace("acp:opencode", MODEL))
    assert sync(bench.ctx).added == ["Nightly tests"]

    reviewed = approved(bench, bench.work(*bench.scheduler.list()))
    assert [request.kind for request in reviewed.approvals] == ["command", "changes"]
    assert (app / "answer").read_text() == "wrong\n"
    assert approved(bench, reviewed).status == "succeeded"
    assert (app / "answer").read_text() == "right\n"
