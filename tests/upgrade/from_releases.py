"""Upgrades from each release's real program. `make upgrade` runs it, since it needs the git history."""

import io
import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support.cluster import Child
from tests.support.inherited import BIN
from tests.support.model_server import terminal, text
from tests.support.servers import wait_for
from tests.up import running

ROOT = Path(__file__).parents[2]
CONFIG = """
[agent]
model = "openai-chat:gpt-4o-mini"

[[scheduler.tasks]]
name = "From the file"
schedule = "0 0 29 2 *"
prompt = "$ echo from the file"
model = "script"
"""
PREPARE = """
import json, sys, time, tareas
scheduler = tareas.Scheduler.from_config()

def wait(found):
    while not (value := found()):
        time.sleep(0.1)
    return value

def grant(name):
    run = scheduler.run(name)
    scheduler.approve(wait(scheduler.approvals)[0], always=True)
    return run

scheduler.create("Script", "0 0 29 2 *", "$ echo granted", model="script", timeout="5m")
for name in ("From the file", "Script"):
    run = grant(name)
    wait(lambda: scheduler.get_run(run).status == "succeeded")
scheduler.create("Agent", "0 0 29 2 *", "Tidy up", workdir=sys.argv[1], max_steps=7)
run = grant("Agent")
wait(lambda: any("second" in request.command for request in scheduler.approvals()))
print(json.dumps({"run": str(run.id), "grants": sorted(str(each.id) for each in scheduler.grants())}))
"""
GO_BACK = """
import json, time, tareas
scheduler = tareas.Scheduler.from_config()
found = {"tasks": [task.status for task in scheduler.list()], "requests": len(scheduler.approvals())}
found["parked"] = scheduler.runs("Agent")[0].status
scheduler.resume("Script")
run = scheduler.run("Script")
while scheduler.get_run(run).status != "succeeded":
    time.sleep(0.1)
print(json.dumps(found | {"resumed": scheduler.get_run(run).output}))
"""


@pytest.fixture(scope="module", params=["9e4f15a", "791728f"])
def release(request, tmp_path_factory):
    """The variables under which this environment's Python runs that commit."""
    folder = tmp_path_factory.mktemp(request.param)
    roots = ("scheduler", "beat", "workers")
    packed = subprocess.run(["git", "archive", request.param, *roots], cwd=ROOT, capture_output=True)
    assert packed.returncode == 0, f"This needs a clone with its whole history: {packed.stderr}"
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return {"PYTHONPATH": os.pathsep.join(str(folder / root) for root in roots)}


def start(cluster, release, *arguments):
    log = cluster.folder / f"old-{arguments[0]}.log"
    child = Child([sys.executable, "-m", "tareas", *arguments], cluster.env | release, log, cluster.folder)
    cluster.children.append(child)
    return child


def test_an_upgrade_waits_for_the_old_release_and_keeps_everything(cluster, model, release, tmp_path):
    del cluster.env["TAREAS_MODEL"]
    cluster.env |= running.own_ports() | {"TAREAS_FLOWER_ENABLED": "false"}
    cluster.configure(CONFIG)
    (work := tmp_path / "project").mkdir()
    first, second = terminal("echo first >> log"), terminal("echo second >> log")
    model.replies(first, second)
    old = start(cluster, release, "up").wait_for_log("Tareas is up")
    prepare = [sys.executable, "-c", PREPARE, work]
    before = json.loads(subprocess.check_output(prepare, env=cluster.env | release, timeout=120))

    refused = cluster.cli("status")
    assert refused.returncode == 1
    assert all(
        words in refused.stdout for words in ("an older Tareas", "the beat", "the worker", "stop them")
    )
    assert cluster.cli("list").returncode == 1
    assert old.terminate() == 0

    # It has no heartbeat, and would still write rows in the old way.
    web = start(cluster, release, "web")
    wait_for(lambda: running.status_of(cluster.env["TAREAS_WEB_PORT"], "/healthz"))
    new = cluster.spawn("tareas", "up", env=running.own_ports()).wait_for_log("an older Tareas still uses it")
    web.terminate()
    new.wait_for_log("Tareas is up")
    assert "step 1 of" in new.log

    scheduler = cluster.scheduler
    assert len(before["grants"]) == 3
    assert sorted(grant.id for grant in scheduler.grants()) == before["grants"]
    model.replies(text("Done."), first, text("Again."))
    [request] = scheduler.approvals()
    scheduler.approve(request)
    assert cluster.wait_until_finished(scheduler.get_run(before["run"])).output == "Done."
    outputs = [cluster.finish(task).output for task in scheduler.list()]
    assert outputs == ["from the file", "granted", "Again."]
    assert (work / "log").read_text() == "first\nsecond\nfirst\n"
    assert cluster.status().problems == []

    listing = [sys.executable, "-m", "tareas", "list"]
    late = subprocess.run(listing, env=cluster.env | release, capture_output=True, text=True)
    assert "from a newer Tareas" in late.stderr
    if cluster.ctx.db.file:
        [copy] = cluster.home.glob("tareas.db.format-*")
        back = cluster.env | release | {"TAREAS_DATABASE_URL": f"sqlite:///{copy}"}
        assert b"Agent" in subprocess.check_output(listing, env=back)
        assert new.terminate() == 0
        cluster.env |= back | running.own_ports()
        (cluster.folder / "old-up.log").unlink()
        start(cluster, release, "up").wait_for_log("Tareas is up")
        after = json.loads(subprocess.check_output([sys.executable, "-c", GO_BACK], env=back, timeout=120))
        assert after == {"tasks": ["paused"] * 3, "requests": 0, "parked": "cancelled", "resumed": "granted"}
        assert (work / "log").read_text() == "first\nsecond\nfirst\n"


def test_the_manuals_steps_for_going_back_leave_nothing_to_run(cluster, release):
    def old(script):
        env = cluster.env | release | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
        return subprocess.check_output(["bash", "-eo", "pipefail", "-c", script], env=env, cwd=cluster.folder)

    cluster.configure(CONFIG)
    old("tareas sync; tareas run 'From the file'")
    cluster.configure(CONFIG + '[[scheduler.tasks]]\nname = "Added"\nschedule = "in 1h"\nprompt = "Hello"\n')
    old(re.findall("```sh\n(.*?)```", (ROOT / "docs/upgrading.md").read_text(), re.DOTALL)[-1])
    assert [task["status"] for task in json.loads(old("tareas list --json"))] == ["paused"] * 2
    # The later release skips a queued run when its task is paused.
    assert [run["status"] for run in json.loads(old("tareas runs --json"))] in (["cancelled"], ["skipped"])
