"""The package is upgraded under processes that are running."""

import shutil
import uuid
from pathlib import Path

import pytest

from tareas.build import Build
from tareas.errors import ConfigError
from tareas.operations.config import checks
from tareas.service.known_secrets import mask_for
from tareas.supervisor.upgrade_watch import UpgradeWatch
from tareas_workers import work
from tests.support.servers import wait_for
from tests.up import running

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.parametrize("database", ["sqlite"])


def test_up_says_when_the_new_code_cannot_start_and_restarts_once_it_can(cluster, tmp_path):
    installed = tmp_path / "installed"
    for package in ("scheduler/tareas", "beat/tareas_beat", "workers/tareas_workers"):
        shutil.copytree(ROOT / package, installed / Path(package).name)
    cluster.env |= running.own_ports() | {"PYTHONPATH": str(installed), "TAREAS_FLOWER_ENABLED": "false"}
    cluster.configure("[scheduler]\ntick_interval_secs = 1\n")
    task, version = cluster.create("$ echo ran", trusted=True), cluster.cli("--version").stdout
    (left := cluster.home / "work" / str(uuid.uuid4())).mkdir(parents=True)
    (left / "report.txt").touch()
    (keys := cluster.home / "keys.env").write_text("SHOP=revoked\n")
    shop = cluster.create('$ test "$SHOP" = renewed', name="shop", env=["SHOP"], trusted=True)
    up = running.start_up(cluster)

    module = installed / "tareas/supervisor/banner.py"
    source = module.read_text()
    module.write_text(f"{source}\nimport a_new_dependency\n")
    up.wait_for_log("No module named 'a_new_dependency'")
    wait_for(lambda: any("old code still runs" in p and "the worker" in p for p in cluster.status().problems))
    wait_for(lambda: any(str(left) in warning for warning in cluster.status().warnings))
    run = cluster.run_now(task)
    up.wait_for_log("takes no runs until it is restarted")
    assert cluster.scheduler.get_run(run.id).status == "queued"

    keys.write_text("SHOP=renewed\n")
    module.write_text(f"{source}\nNEW = True\n")
    wait_for(lambda: up.log.count("Tareas is up") == 2, timeout=120)
    assert cluster.wait_until_finished(run).output == "ran"
    assert cluster.wait_until_finished(cluster.run_now(shop)).status == "succeeded"
    assert cluster.status().problems == []
    assert cluster.cli("--version").stdout != version
    assert up.terminate() == 0


def test_one_refused_task_does_not_hold_up_the_restart_but_a_faulty_file_does(site):
    task = '[[scheduler.tasks]]\nname = "a"\nschedule = "daily"\nprompt = "$ true"\nmodel = "script"\n'
    site.configure(f'{task}effort = "high"\n')
    settings = site.ctx.settings
    with pytest.raises(ConfigError, match="cannot be told an effort"):
        checks.check(settings)
    watch = UpgradeWatch(Build(), settings, None)
    assert watch._fault() is None
    settings.config_path.write_text(task.replace("daily", "whenever"))
    assert "whenever" in watch._fault()


def test_a_run_that_meets_the_new_modules_waits_instead_of_failing(bench, monkeypatch):
    def mixed(*_):
        raise ImportError("cannot import name 'new'")

    run, build = bench.scheduler.run(bench.create("$ echo ran", model="script", trusted=True)), Build()
    build.running = "an older one"
    with monkeypatch.context() as patch:
        patch.setattr(work, "_run", mixed)
        assert work.work(bench.claim(run), mask_for(bench.ctx.settings), bench.slots, build) == "queued"
    assert bench.resume(run).output == "ran"
