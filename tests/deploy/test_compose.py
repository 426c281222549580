"""No Docker engine is needed: Compose reads the file, and its commands run as local processes."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cluster import Cluster
from tests.support.servers import need, wait_for
from tests.support.site import clean_environment
from tests.up import running

ROOT = Path(__file__).parents[2]
SECRETS = {name: f"made-up-{name}" for name in ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "TAREAS_TOKEN")}
OURS = ("beat", "worker", "web", "flower")


@pytest.fixture(scope="module")
def compose(tmp_path_factory):
    plugin = ["docker", "compose"]
    if shutil.which("docker") and subprocess.run([*plugin, "version"], capture_output=True).returncode == 0:
        program = plugin
    else:
        program = [need("docker-compose", "install Docker Compose 2.24 or later")]
    # A copy, so that a developer's own .env and worker.env are not read.
    folder = tmp_path_factory.mktemp("compose")
    for file in ROOT.glob("docker-compose*.yml"):
        shutil.copy(file, folder)
    shutil.copytree(ROOT / "deploy", folder / "deploy")

    def config(env, *options):
        command = [*program, *options, "config", "--format", "json"]
        return subprocess.run(
            command, env=clean_environment() | env, cwd=folder, capture_output=True, text=True
        )

    return config


def services_in(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(compose, secret):
    done = compose(SECRETS | {secret: ""})
    assert done.returncode != 0 and secret in done.stderr


def test_services_are_checked_published_on_loopback_only_and_workers_can_scale(compose):
    services = services_in(compose(SECRETS))
    assert set(services) == {"postgres", "redis", *OURS}
    assert all(service["healthcheck"]["test"] for service in services.values())
    ports = {(name, port["host_ip"]) for name, entry in services.items() for port in entry.get("ports", ())}
    assert ports == {("web", "127.0.0.1"), ("flower", "127.0.0.1")}
    assert "container_name" not in services["worker"]
    assert "TAREAS_TOKEN" not in services["worker"]["environment"]


def test_the_sandbox_override_loosens_only_the_workers(compose):
    usual = services_in(compose(SECRETS))
    services = services_in(compose(SECRETS, "-f", "docker-compose.yml", "-f", "docker-compose.sandbox.yml"))
    assert "seccomp=unconfined" in services["worker"].pop("security_opt")
    assert services["worker"].pop("cap_drop") == ["ALL"]
    assert services == usual


def test_the_configs_folder_is_mounted_so_that_a_replaced_file_is_seen(compose, tmp_path):
    services = services_in(compose(SECRETS | {"CONFIG_DIR": str(tmp_path)}))
    for name in ("beat", "worker", "web", "flower"):
        [mount] = (each for each in services[name]["volumes"] if each["source"] == str(tmp_path))
        assert mount["read_only"]
        assert services[name]["environment"]["TAREAS_CONFIG"] == f"{mount['target']}/config.toml"


def test_a_config_file_that_was_named_is_not_silently_replaced_by_the_default(compose):
    beat = services_in(compose(SECRETS | {"CONFIG_FILE": "./config.toml"}))["beat"]
    assert (
        beat["environment"]["TAREAS_CONFIG"] == "/etc/tareas/replace-CONFIG_FILE-with-CONFIG_DIR/config.toml"
    )


def test_the_service_commands_run_a_task_and_pass_their_health_checks(compose, tmp_path, postgres, redis):
    need("curl", "apt install curl")
    ports = running.own_ports()
    services = services_in(compose(SECRETS | ports | {"TAREAS_MODEL": "script"}))
    database_url = postgres.new_database()
    with redis.client() as client:
        client.config_set("requirepass", services["redis"]["command"][-1])

    def local(name):
        """The service's variables, with the containers' addresses and mounts swapped for ours."""
        mounts = {volume["target"]: volume["source"] for volume in services[name]["volumes"]}
        swaps = {
            "postgres:5432/tareas": database_url.partition("@")[2],
            "redis:6379": f"127.0.0.1:{redis.port}",
            "0.0.0.0": "127.0.0.1",
            **{f"{target}/": f"{source}/" for target, source in mounts.items()},
        }
        env = {"TAREAS_HOME": str(tmp_path / name), "TAREAS_DATABASE_URL": ""}
        for variable, value in services[name]["environment"].items():
            for theirs, ours in swaps.items():
                value = value.replace(theirs, ours)
            env[variable] = mounts.get(value, value)
        return env

    def healthy(name):
        kind, *words = services[name]["healthcheck"]["test"]
        command = ["sh", "-c", words[0].replace("$$", "$")] if kind == "CMD-SHELL" else words
        return subprocess.run(command, env=cluster.env | local(name), capture_output=True).returncode == 0

    with Cluster(tmp_path, database_url) as cluster:

        def start(name):
            return cluster.spawn(*services[name]["command"], env=local(name))

        beat, web, _ = start("beat"), start("web"), start("flower")
        beat.wait_for_log("Beat is ready")
        web.wait_for_log("Web is ready")
        assert not healthy("worker")
        start("worker").wait_for_log("Worker is ready")

        assert cluster.finish(cluster.create("$ echo composed", trusted=True)).status == "succeeded"
        for name in OURS:
            wait_for(lambda name=name: healthy(name), what=f"the health of {name}")
