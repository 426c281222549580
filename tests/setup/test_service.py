import os
import plistlib
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import httpx
import pytest

from tareas.config import complete_environment, key_file
from tareas.config.running_up import up_is_running
from tareas.errors import ConflictError
from tareas.setup import browser, managers, service
from tareas.store.upkeep import processes
from tareas.supervisor.lock import home_lock
from tests.support.servers import free_port, need, wait_for
from tests.support.service_manager import read_unit
from tests.support.site import Site
from tests.up import running


@pytest.fixture
def starting_up(home, monkeypatch, tmp_path):
    """Holds the lock and the port as `up` does. The quickstart's test runs the real one."""
    port = free_port()
    key_file.add(home, {"TAREAS_WEB_PORT": str(port), "TAREAS_FLOWER_ENABLED": "false"})
    (tmp_path / "up.py").write_text(
        "import fcntl, os, signal, socket\n"
        "fcntl.flock(lock := open(os.environ['TAREAS_HOME'] + '/up.lock', 'w'), fcntl.LOCK_EX)\n"
        f"server = socket.create_server(('127.0.0.1', {port}))\n"
        "signal.pause()\n"
    )
    monkeypatch.setattr(managers, "_ARGUMENTS", (str(tmp_path / "up.py"),))


def announce(home, role, after=timedelta(hours=1)):
    """The small `up` has no heartbeats of its own, so this one is dated after its start."""
    with Site(home.parent) as site, site.ctx.db.write() as tx:
        tx.now += after
        processes.announce(tx, processes.Presence(role, role, role, timedelta(hours=1)))


@pytest.fixture
def small_up(starting_up, home):
    announce(home, "beat")
    announce(home, "worker")


@pytest.mark.usefixtures("starting_up")
@pytest.mark.parametrize("only", ["beat", "worker"])
def test_it_has_not_come_up_until_beat_and_a_worker_are_ready(cli, home, monkeypatch, only):
    for role in ("beat", "worker"):
        announce(home, role, after=timedelta(0))  # What a crash has left.
    announce(home, only)
    monkeypatch.setattr(service, "_START_SECS", 1)
    assert "has not come up" in cli("service", "install").err


def test_systemd_finds_no_fault_in_the_unit_even_with_odd_paths(tmp_path):
    variables = {"TAREAS_HOME": '/srv/my "100%" \\home $X', "PATH": "/mnt/c/Program Files/bin:/usr/bin"}
    unit = tmp_path / "tareas.service"
    unit.write_bytes(managers.Systemd(tmp_path).content(variables, 60))
    command = [need("systemd-analyze", "apt install systemd"), "--user", "verify", unit]
    env = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, unit.name in done.stderr) == (0, False), done.stderr
    assert read_unit(unit) == ([sys.executable, "-P", "-m", "tareas", "up"], variables)


@pytest.mark.usefixtures("small_up")
@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_installing_again_restarts_it_and_removing_works_with_a_faulty_config(
    cli, home, manager, monkeypatch, platform
):
    monkeypatch.setattr(managers, "sys", SimpleNamespace(platform=platform, executable=sys.executable))
    file = managers.manager_for(home).file
    assert cli.json("service", "install")["file"] == str(file)
    first = (manager.folder / "pid").read_text()
    cli.out("service", "install")
    assert (manager.folder / "pid").read_text() != first
    if platform == "darwin":
        assert plistlib.loads(file.read_bytes())["KeepAlive"] is True
    (home / "config.toml").write_text("[half")
    assert "stopped and removed" in cli.out("service", "remove")
    assert not file.exists() and not (manager.folder / "pid").exists()
    assert cli.json("service", "remove")["warnings"] == ["No service was installed."]


@pytest.mark.usefixtures("small_up")
def test_it_says_what_the_service_will_lack(cli, home, manager):
    (home / "config.toml").write_text('[agent]\nmodel = "anthropic:any"')
    os.environ["ANTHROPIC_API_KEY"] = "only-in-this-shell"
    manager.refuse("loginctl", "Could not enable linger: Access denied")
    linger, key = cli.json("service", "install")["warnings"]
    assert "sudo loginctl enable-linger" in linger and "ANTHROPIC_API_KEY" in key
    assert "only-in-this-shell" not in managers.Systemd(home).file.read_text()


@pytest.mark.usefixtures("small_up")
def test_it_warns_only_of_variables_that_the_config_names_and_the_service_lacks(cli, home):
    (home / "config.toml").write_text(
        '[[scheduler.tasks]]\nname = "a"\nschedule = "daily"\nmodel = "script"\nenv = ["HEALTH_URL"]\n'
        'prompt = "$ for _ in 1 2; do echo $HOME $PATH $TZ; done"'
    )
    os.environ.update(_="/usr/bin/tareas", TZ="UTC", URL="other", HEALTH_URL="http://localhost")
    [warning] = cli.json("service", "install")["warnings"]
    assert "lacks this shell's HEALTH_URL. " in warning


@pytest.mark.usefixtures("small_up")
@pytest.mark.parametrize("fault", [ConflictError("Port 1 is already in use."), KeyboardInterrupt()])
def test_a_restart_that_fails_leaves_the_service_started(cli, home, manager, monkeypatch, fault):
    cli.out("service", "install")
    monkeypatch.setattr(service.ports, "require_all_free", Mock(side_effect=fault))
    assert ("stays installed" in cli("service", "install").err) == isinstance(fault, ConflictError)
    assert wait_for(lambda: up_is_running(home))
    assert not any("disable" in call for call in manager.calls)


def test_it_writes_nothing_where_the_service_would_be_wrong(cli, home, manager):
    key_file.add(home, running.own_ports())
    with home_lock(home, None):
        assert "already running" in cli("service", "install").err
    manager.refuse("systemctl", "Failed to connect to bus: No medium found")
    assert "No medium found" in cli("service", "install").err
    os.environ["TAREAS_DATABASE_URL"] = f"sqlite:///{home}/other.db"
    assert "this shell's TAREAS_DATABASE_URL" in cli("service", "install").err
    assert not managers.Systemd(home).file.exists()


@pytest.mark.parametrize("command", ["install", "remove"])
def test_another_service_of_that_name_is_left_alone(cli, home, command):
    file = managers.Systemd(home).file
    file.parent.mkdir(parents=True)
    file.write_bytes(theirs := managers.Systemd(home).content({"TAREAS_HOME": f"{home}2"}, 60))
    assert "is left as it is" in cli("service", command).err
    assert file.read_bytes() == theirs


def test_open_says_how_to_start_tareas(cli):
    os.environ.update(running.own_ports())
    assert "tareas service install" in cli.refusal("open", status=1)


def test_the_browsers_arguments_hold_no_token(monkeypatch):
    given = []

    def visit(url):
        given.append(url)
        given.append(httpx.get(url, trust_env=False).headers["location"])
        return True

    monkeypatch.setattr(browser, "open_page", visit)
    assert browser.open_privately(link := "http://127.0.0.1/login?token=secret")
    assert wait_for(lambda: given[1:]) == [link] and "secret" not in given[0]
    monkeypatch.setattr(browser, "open_page", lambda _: False)
    assert not browser.open_privately(link)


def test_the_browser_gets_nothing_of_the_key_file(home, tmp_path):
    (program := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1 $MINE $SHOP" > {tmp_path}/seen\n')
    program.chmod(0o700)
    os.environ.update(BROWSER=str(program), MINE="mine")
    key_file.add(home, {"SHOP": "f81d4fae7dec"})
    complete_environment()
    assert browser.open_page("http://127.0.0.1/page")
    assert (tmp_path / "seen").read_text().split() == ["http://127.0.0.1/page", "mine"]


def test_systemd_tries_again_when_the_settings_were_not_yet_usable_at_boot(cli, home):
    cli.refusal("up", "--config", str(home / "unmounted/config.toml"), status=2)
    of_own_user = Path(__file__).parents[2] / "deploy/tareas.service"
    for unit in (managers.Systemd(home).content({}, 60).decode(), of_own_user.read_text()):
        assert "\nRestart=always\n" in unit and "\nStartLimitIntervalSec=0\n" in unit
        assert "RestartPreventExitStatus" not in unit
