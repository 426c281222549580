"""One `tareas up`, with its own Redis, beat, worker, web page and Flower, and a model on loopback."""

import re
from datetime import timedelta

import httpx
import psutil
import pytest

from tareas.broker.settings import find_broker
from tests.support.cluster import Cluster
from tests.support.model_server import terminal, text
from tests.support.servers import need, wait_for
from tests.support.site import MONTHS_AWAY, now
from tests.up import running

CONFIG = f"""
[scheduler]
timezone = "Europe/Madrid"

[[scheduler.tasks]]
name = "Yearly"
schedule = "{MONTHS_AWAY}"
prompt = "Say hello"
"""
SCRIPTED = {"model": "script", "trusted": True}


@pytest.fixture(scope="module")
def up(tmp_path_factory, _model_server):
    need("redis-server", "apt install redis-server, or brew install redis")
    # Too long for a socket's path.
    folder = tmp_path_factory.mktemp("up") / ("a long name " * 10).strip()
    env = _model_server.env | running.own_ports() | {"TAREAS_MODEL": "openai-chat:gpt-4o-mini"}
    with Cluster(folder, config=CONFIG, env=env) as cluster:
        (folder / "config.toml").write_text(CONFIG.replace("Yearly", "Not asked for"))
        for name in ("flowerconfig", "celery", "sqlalchemy", "redis", "openai"):
            (folder / f"{name}.py").write_text(f"open('{name}.ran', 'w')")
        cluster.missed = cluster.create("$ echo caught up", name="Missed", schedule="daily", **SCRIPTED)
        cluster.sql("UPDATE scheduled_tasks SET next_run_at = :due", due=now() - timedelta(days=3))
        cluster.up = running.start_up(cluster)
        cluster.token = (cluster.home / "token").read_text().strip()
        yield cluster


def test_it_says_where_everything_is(up):
    log = up.up.wait_for_log("Yearly").log
    assert running.row(log, "Flower") == f"http://127.0.0.1:{up.env['TAREAS_FLOWER_PORT']}"
    assert f"Config     {up.config_path}\n" in log
    assert running.row(log, "Time zone") == "Europe/Madrid"
    assert running.row(log, "Model") == "openai-chat:gpt-4o-mini"
    assert re.search(r"-01 00:00 CES?T +Yearly", log)


def test_the_log_has_no_token_but_names_the_file_of_one_that_logs_in(up):
    assert up.token not in up.up.log and f"the token in {up.home / 'token'}" in up.up.log
    assert "Ctrl-C stops it" not in up.up.log
    with httpx.Client(trust_env=False, follow_redirects=True) as browser:
        page = browser.get(f"{running.row(up.up.log, 'Web')}/login", params={"token": up.token})
        assert (page.status_code, bool(browser.cookies)) == (200, True)
        assert page.url.path != "/login"


def test_files_in_the_current_folder_are_not_loaded(up):
    assert f"{up.folder / 'config.toml'} is not loaded" in up.up.log
    assert "Not asked for" not in [task.name for task in up.scheduler.list()]
    assert list(up.folder.glob("*.ran")) == []


def test_a_missed_task_runs_once_and_late(up):
    run = up.wait_until_finished(up.wait_for_run(up.missed))
    assert (run.status, run.late) == ("succeeded", True)
    assert len(up.scheduler.runs(up.missed.id)) == 1
    up.up.wait_for_log("Missed: succeeded (late)")


def test_a_trusted_one_shot_runs_unasked_shows_in_flower_and_removes_itself(up, model, tmp_path):
    model.replies(terminal(f"echo ran >> {tmp_path}/marker"), text("All is \x1b[2Jwell."))
    task = up.json("create", "--name", "Once", "--schedule", "in 2s", "--prompt", "Check", "--trusted")
    run = up.wait_until_finished(wait_for(lambda: up.scheduler.runs(task["id"]))[0])

    assert (run.status, run.approvals) == ("succeeded", [])
    assert (tmp_path / "marker").read_text() == "ran\n"
    assert task["id"] not in [task.id for task in up.scheduler.list()]
    up.up.wait_for_log(r"│ All is \x1b[2Jwell.")

    def in_flower():
        seen = running.flower_tasks(up.env["TAREAS_FLOWER_PORT"], up.token)
        return [entry for entry in seen if "Once" in (entry["args"] or "") and entry["state"] == "SUCCESS"]

    wait_for(in_flower, what="the run in Flower")


def test_an_untrusted_command_runs_only_after_approval_and_once(up, model, tmp_path):
    model.replies(terminal(f"echo ran >> {tmp_path}/marker"), text("done"))
    run = up.wait_for_run(up.create(name="Careful", schedule="in 1s"))
    approval = up.wait_for_approval(run)
    up.up.wait_for_log(f"tareas approve {approval.id[:8]}")
    assert approval.command in up.up.log
    assert not (tmp_path / "marker").exists()

    assert up.cli("approve", approval.id[:8]).returncode == 0
    assert up.wait_until_finished(run).status == "succeeded"
    assert (tmp_path / "marker").read_text() == "ran\n"


def test_a_denial_runs_nothing_and_reaches_the_agent(up, model, tmp_path):
    model.replies(terminal(f"touch {tmp_path}/marker"), text("I left it alone."))
    run = up.run_now(up.create(name="Refused"))
    up.scheduler.deny(up.wait_for_approval(run).id, "not on a Friday")

    assert up.wait_until_finished(run).output == "I left it alone."
    assert "not on a Friday" in str(model.requests[-1].body)
    assert not (tmp_path / "marker").exists()


def test_flower_is_closed_and_read_only(up):
    port = up.env["TAREAS_FLOWER_PORT"]
    assert running.status_of(port, "/tasks") == 401
    assert running.status_of(port, "/tasks", auth=("tareas", up.token)) == 200
    revoke = f"http://127.0.0.1:{port}/api/task/revoke/any"
    assert httpx.post(revoke, auth=("tareas", up.token), trust_env=False).status_code == 403


def test_only_the_two_servers_listen_and_on_loopback(up):
    sockets = [found for child in running.descendants(up.up.pid) for found in child.net_connections()]
    listening = {tuple(found.laddr) for found in sockets if found.status == psutil.CONN_LISTEN}
    assert listening == {("127.0.0.1", int(up.env[f"TAREAS_{name}_PORT"])) for name in ("WEB", "FLOWER")}


def test_a_second_up_is_refused_and_disturbs_nothing(up):
    second = up.cli("up")
    assert second.returncode == 1
    [line] = second.stderr.splitlines()
    assert f"already running on {up.home} (process {up.up.pid})" in line
    find_broker(up.ctx.settings).ping()


def test_a_crashed_beat_and_broker_are_restarted(up):
    with find_broker(up.ctx.settings).redis() as client:
        broker = psutil.Process(client.info()["process_id"])
    assert broker.ppid() == up.up.pid
    running.child_named(up.up.pid, "beat").kill()
    broker.kill()
    up.up.wait_for_log("Beat ended (killed). Restarting it in 1s.")
    up.up.wait_for_log("Broker ended (killed). Restarting it in 1s.")

    task = up.create("$ echo back", name="After the crash", schedule="in 1s", **SCRIPTED)
    assert up.wait_until_finished(up.wait_for_run(task), timeout=90).status == "succeeded"
