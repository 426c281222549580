"""Other users of the machine can read nothing, and nothing that a person keeps in the home is deleted."""

import os
import socket
from pathlib import Path

import pytest

from tareas.config.live import LiveSettings
from tareas.supervisor import embedded_broker
from tareas_workers.workspace.given_files import sweep
from tests.support.cluster import Cluster
from tests.support.site import Site
from tests.up import running

CHANNEL = '[channels]\ndefault = "json://127.0.0.1:9/made-up-secret"\n'


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(paths):
    return {path.name: path.stat().st_mode & 0o777 for path in paths}


@pytest.mark.parametrize("released", [False, True])
def test_a_database_is_private_wherever_it_lies(tmp_path, released):
    file = tmp_path / "own.db"
    if released:
        file.touch(0o644)
    with Site(tmp_path, f"sqlite:///{file}") as site:
        site.create()
        names = ("own.db", "own.db-wal", "own.db-shm")
        assert modes(tmp_path / name for name in names) == dict.fromkeys(names, 0o600)


@pytest.mark.parametrize(
    ("text", "before", "after"),
    [
        (CHANNEL, 0o644, 0o600),
        ('[web]\ntoken = "made-up-token"', 0o644, 0o600),
        ('[[scheduler.tasks]]\nname = "a"\nvariables.PGPASSWORD = "sesame"', 0o644, 0o600),
        (CHANNEL, 0o640, 0o640),
        ("[scheduler]", 0o644, 0o644),
    ],
)
def test_a_service_closes_a_config_file_that_gives_everyone_a_secret(sqlite_site, text, before, after):
    sqlite_site.configure(text)
    sqlite_site.config_path.chmod(before)
    LiveSettings(sqlite_site.ctx.settings, "up")
    assert modes([sqlite_site.config_path]) == {"config.toml": after}


def test_up_in_a_home_made_with_mkdir_leaks_and_deletes_nothing(tmp_path):
    with Cluster(tmp_path, env=running.own_ports()) as cluster:
        cluster.home.chmod(0o755)
        cluster.configure(CHANNEL)
        (mine := cluster.home / "broker/contract.txt").parent.mkdir()
        mine.write_text("Mine")
        up = running.start_up(cluster, "--no-flower")
        run = cluster.run_now(cluster.create("$ echo hello > out", model="script", trusted=True, notify=[]))
        assert cluster.wait_until_finished(run).status == "succeeded"
        assert (cluster.home / "token").read_text().strip() not in up.log
        private = ["tareas.db", "tareas.db-wal", "config.toml", "token", f"work/{run.task_id}"]
        found = modes([*(cluster.home / name for name in private), *tmp_path.rglob("*.log")])
        assert len(found) > len(private) and not any(mode & 0o077 for mode in found.values()), found
    assert mine.read_text() == "Mine"


def test_a_socket_that_a_power_cut_left_is_cleared_away(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (home := Path("home")).mkdir()
    with socket.socket(socket.AF_UNIX) as left:
        left.bind(str(embedded_broker.prepare(home).socket_path))
    assert embedded_broker.prepare(home).folder == home / "broker"


def test_a_sweep_leaves_a_persons_folder(tmp_path):
    (mine := tmp_path / "given/photos").mkdir(parents=True)
    sweep(tmp_path)
    assert mine.is_dir()
