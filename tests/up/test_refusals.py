"""What stops a process command before it has started anything."""

import socket

import pytest

from tareas.cli import main
from tareas.startup import settings_and_broker
from tareas.supervisor.child import next_pause
from tests.support.redis_kinds import ConfiguredRedis
from tests.support.servers import free_port
from tests.up.running import own_ports


@pytest.fixture
def refused(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **env):
        for name, value in (own_ports() | env).items():
            monkeypatch.setenv(name, str(value))
        status = main(arguments)
        printed = capsys.readouterr()
        [line] = printed.err.splitlines()
        assert printed.out == ""
        return status, line

    return run


@pytest.mark.parametrize("variable", ["TAREAS_WEB_PORT", "TAREAS_FLOWER_PORT"])
def test_a_taken_port_is_named_with_its_setting(refused, variable):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        status, line = refused("up", **{variable: port})
    assert status == 1
    assert f"Port {port} is already in use" in line and variable in line


def test_the_two_servers_cannot_share_a_port(refused):
    port = free_port()
    status, line = refused("up", TAREAS_WEB_PORT=port, TAREAS_FLOWER_PORT=port)
    assert status == 2 and f"both {port}" in line


def test_a_broken_task_in_the_config_stops_up_before_it_stores_anything(refused, tmp_path):
    (tmp_path / "bad.toml").write_text('[[scheduler.tasks]]\nname = "A"\nschedule = "soonish"\nprompt = "B"')
    status, line = refused("up", "--config", "bad.toml")
    assert status == 2 and 'bad.toml, task "A"' in line
    assert not (tmp_path / "home").exists()


def test_a_redis_that_is_down_is_named_without_its_password(refused, redis):
    redis.stop()
    status, line = refused("up", TAREAS_REDIS_URL=redis.url.replace("//", "//:made-up-password@"))
    assert status == 1 and "Cannot reach Redis" in line and "made-up-password" not in line


def test_a_redis_cluster_is_refused_by_every_process(refused, tmp_path, monkeypatch, capsys):
    with ConfiguredRedis(tmp_path, "cluster-enabled yes", f"cluster-port {free_port()}") as redis:
        for command, url in [("up", redis.url), ("web", redis.url.replace("/0", "/1"))]:
            status, line = refused(command, TAREAS_REDIS_URL=url)
            assert status == 2 and "is a Redis Cluster" in line
        redis.client.execute_command("CLUSTER", "ADDSLOTS", *range(16384))
        monkeypatch.setenv("TAREAS_REDIS_URL", redis.url)
        monkeypatch.setattr("gc.set_threshold", lambda _: None)
        with pytest.raises(SystemExit, match="2"):
            settings_and_broker()
        assert "is a Redis Cluster" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["beat", "worker", "flower"])
def test_a_lone_process_without_a_broker_names_the_setting(refused, command):
    status, line = refused(command)
    assert status == 2 and "TAREAS_REDIS_URL" in line


@pytest.mark.parametrize("flag", ["--queues=", "--queues=a,,b", "--concurrency=0"])
def test_bad_worker_flags(refused, flag):
    status, line = refused("worker", flag)
    assert status == 2 and flag.partition("=")[0] in line


def test_restarts_slow_down_until_a_child_lasts():
    pauses = [0]
    for _ in range(7):
        pauses.append(next_pause(pauses[-1], lived=2))
    assert pauses[1:] == [1, 2, 4, 8, 16, 30, 30]
    assert next_pause(30, lived=3600) == 1
