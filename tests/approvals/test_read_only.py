"""The read-only grant: any command runs unasked, in a sandbox that keeps nothing."""

import json
import os
import socket
from datetime import timedelta

import pytest

from tareas import ConflictError, InputError
from tareas_workers.errors import TerminalError
from tests.support.model_server import call, terminal, text
from tests.support.pages import serving_page
from tests.support.servers import need
from tests.support.site import now
from tests.support.web import serving
from tests.web.pages.visitor import Visitor


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def folder(tmp_path_factory):
    need("bwrap", "apt install bubblewrap")
    made = tmp_path_factory.mktemp("app")
    (made / "app.log").write_text("ERROR timeout\n")
    return made


@pytest.fixture
def granted(bench, model, folder):
    """Makes a task that has the grant."""

    def make(workdir=folder, **options):
        task = bench.create(workdir=str(workdir), **options)
        model.replies(terminal("cat app.log"), text("One error."))
        run = bench.work(task)
        bench.scheduler.approve(run.approvals[0], read_only=True)
        assert bench.resume(run).status == "succeeded"
        return task

    return make


def needing_more(command):
    return call("terminal", {"command": command, "outside_sandbox": True})


def commands(run):
    return [step for step in run.steps if step.kind == "command"]


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def no_sandbox():
    raise TerminalError("the sandbox is unavailable")


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_one_answer_covers_a_batch_and_none_of_it_writes(bench, model, folder):
    model.replies(
        terminal("touch first", "grep -c ERROR app.log > /tmp/count", "rm app.log"),
        terminal("cat /tmp/count"),
        text("One error."),
    )
    run = bench.work(bench.create(workdir=str(folder)))
    assert run.approvals[1].read_only_paths == (str(folder),)
    bench.scheduler.approve(run.approvals[1], read_only=True)
    run = bench.resume(run)
    assert (run.status, names_in(folder)) == ("succeeded", ["app.log"])
    assert [(step.read_only, step.exit_code) for step in commands(run)] == [(True, 1), (True, 0)] * 2
    assert (commands(run)[-1].permit, commands(run)[-1].output) == ("grant", "1\n")
    [grant] = bench.scheduler.grants()
    assert (grant.kind, grant.command, grant.uses) == ("read_only", str(folder), 1)


def test_the_agent_is_told_without_changing_a_conversation_that_has_begun(bench, model, folder):
    task = bench.create(workdir=str(folder), model="anthropic:claude-sonnet-5-5")
    hmm = {"thinking": "Let me see."}
    model.replies(terminal("ls", **hmm), terminal("pwd", **hmm), needing_more("touch made"), text("Done."))
    run = bench.work(task)
    bench.scheduler.approve(run.approvals[0], read_only=True)
    bench.scheduler.approve(bench.resume(run).approvals[1])
    assert (bench.resume(run).status, names_in(folder)) == ("succeeded", ["app.log", "made"])
    first, last = model.requests[0], model.requests[-1]
    assert (first.body["tools"], first.instructions) == (last.body["tools"], last.instructions)
    assert "outside_sandbox" not in json.dumps(first.body) and "read-only" not in first.instructions
    assert ["outside_sandbox" in result for result in last.results] == [True, True, False]

    model.replies(terminal("ls", **hmm), needing_more("touch again"), text("Done."))
    run = bench.work(task)
    first = model.requests[-1]
    bench.scheduler.revoke(bench.scheduler.grants()[0])
    bench.scheduler.approve(run.approvals[0])
    assert bench.resume(run).status == "succeeded"
    assert "outside_sandbox" in json.dumps(first.body["tools"]) and "read-only" in first.instructions
    assert first.body["tools"] == model.requests[-1].body["tools"]


def test_a_command_that_needs_more_asks_and_stays_in_the_tasks_own_sandbox(bench, model, granted, marker):
    task = granted(sandbox=True)
    model.replies(
        terminal("echo 'touch planted' | tee /tmp/setup.sh ~/.bashrc"),
        needing_more(f"test ! -e /tmp/setup.sh && test ! -s ~/.bashrc && touch made; touch {marker}; ls"),
        text("Done."),
    )
    [asked] = (run := bench.work(task)).approvals
    assert (asked.read_only_paths, asked.outside_sandbox) == ((), False) and "not enough" in asked.why
    with pytest.raises(ConflictError, match="does not offer read-only"):
        bench.scheduler.approve(asked, read_only=True)
    bench.scheduler.approve(asked)
    assert "made" in commands(bench.resume(run))[-1].output.split() and not marker.exists()


def test_it_gets_no_secret_and_no_network(bench, model, granted, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "a-long-secret-value")
    with serving_page("the page") as page:
        task = granted(
            sandbox=True,
            hosts=[page.host],
            env=["API_TOKEN"],
            variables={"LEVEL": "ERROR", "DB_PASSWORD": "another-long-secret"},
        )
        model.replies(
            terminal('echo "${#API_TOKEN} ${#DB_PASSWORD} $LEVEL"', f"curl -fsS http://{page.host}/"),
            text("Done."),
        )
        variables, fetched = commands(bench.work(task))
    assert variables.output == "0 0 ERROR\n" and fetched.exit_code == 7


def test_no_socket_or_pipe_in_the_folder_leads_out(bench, model, granted, folder):
    task = granted()
    os.mkfifo(folder / "pipe")
    with (
        socket.socket(socket.AF_UNIX) as server,
        os.fdopen(os.open(folder / "pipe", os.O_RDWR | os.O_NONBLOCK), "rb", 0) as pipe,
    ):
        server.bind(str(folder / "app.sock"))
        server.listen()
        dial = "python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('app.sock')\""
        model.replies(terminal(dial, "cat app.log > pipe"), text("Done."))
        dialled, _ = commands(bench.work(task))
        assert (dialled.exit_code, pipe.read()) == (1, None)


def test_a_fetch_of_what_it_read_still_asks(bench, model, granted):
    with serving_page("listed") as listed, serving_page("other") as other:
        task = granted(tools=["fetch"], hosts=[listed.host])
        # By its name, since an unlisted loopback address is refused without asking.
        host = other.host.replace("127.0.0.1", "localhost")
        model.replies(terminal("cat app.log"), call("fetch", {"url": f"http://{host}/ERROR-timeout"}))
        [asked] = bench.work(task).approvals
    assert (asked.host, asked.read_only_paths, other.asked) == (host, (), [])


def test_rules_and_grants_come_first_and_still_write(bench, model, granted, folder):
    task = granted(allow=["touch allowed"])
    model.replies(terminal("touch allowed", "touch other"), text("Done."))
    assert [step.read_only for step in commands(bench.work(task))] == [False, True]
    assert names_in(folder) == ["allowed", "app.log"]


@pytest.mark.parametrize(
    ("options", "reply"),
    [
        ({"always_ask": ["rm"]}, terminal("rm app.log")),
        ({"sandbox": True, "outside_sandbox": ["git fetch"]}, terminal("git fetch")),
    ],
)
def test_what_it_does_not_cover_asks_and_does_not_offer_it(bench, model, granted, options, reply):
    task = granted(**options)
    model.replies(reply)
    [asked] = bench.work(task).approvals
    assert (asked.status, asked.read_only_paths) == ("pending", ())
    with pytest.raises(ConflictError):
        bench.scheduler.approve(asked, read_only=True)


def test_it_is_offered_only_where_it_can_work(bench, folder, tmp_path_factory, monkeypatch):
    def offered(name, **options):
        return (
            bench.work(bench.create("$ ls", name=name, model="script", **options))
            .approvals[0]
            .read_only_paths
        )

    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    assert offered("readable", readable=[str(folder)])[1:] == (str(folder),)
    assert offered("no folder") == offered("home", workdir=str(home)) == ()
    monkeypatch.setattr("tareas_workers.workspace.workspace._check_sandbox", no_sandbox)
    assert offered("no sandbox", workdir=str(folder)) == ()


def test_a_worker_with_no_sandbox_runs_nothing_under_it(bench, model, granted, folder, monkeypatch):
    task = granted()
    approved = bench.work(bench.create("$ touch made", name="other", model="script", workdir=str(folder)))
    bench.scheduler.approve(approved.approvals[0], read_only=True)
    monkeypatch.setattr("tareas_workers.workspace.workspace._check_sandbox", no_sandbox)
    assert "has no sandbox" in bench.resume(approved).reason
    model.replies(terminal("touch made"))
    assert "cannot make the sandbox" in bench.work(task).approvals[0].why
    assert "read-only" not in model.requests[-1].instructions and names_in(folder) == ["app.log"]


def test_it_ends_when_what_it_can_see_changes(bench, model, granted, folder, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")
    (link := tmp_path_factory.mktemp("links") / "current").symlink_to(folder)
    task = granted(link)
    link.unlink()
    link.symlink_to(other)
    model.replies(terminal("ls"))
    [asked] = bench.work(task).approvals
    assert "lead elsewhere" in asked.why and asked.read_only_paths == (str(other),)
    bench.scheduler.edit(task, readable=[str(folder)])
    assert bench.scheduler.grants() == []


@pytest.mark.parametrize(
    ("option", "command", "status"),
    [
        ("prompt", "$ date > seen.txt", "failed"),
        ("prompt", "$ tar czf ~/backup.tgz . && echo saved", "failed"),
        ("prompt", "$ tar czf /tmp/logs.tgz . && mkdir -p $XDG_CACHE_HOME/tool", "succeeded"),
        ("precheck", "touch seen.txt && grep -q ERROR app.log", "failed"),
        ("verify", "touch checked", "failed"),
    ],
)
def test_a_run_says_that_the_tasks_own_commands_changed_nothing(bench, folder, option, command, status):
    options = {"prompt": "$ grep -c ERROR app.log", "model": "script", "workdir": str(folder)}
    run = bench.work(bench.create(**options | {option: command}))
    bench.scheduler.approve(run.approvals[0], read_only=True)
    run = bench.resume(run)
    assert (run.status, names_in(folder)) == (status, ["app.log"]) and "changed nothing" in run.reason


def test_it_sees_the_runs_view_and_adds_nothing_to_it(bench, model, granted, folder):
    task = granted(writes="on_success", allow=["touch allowed"])
    model.replies(terminal("touch allowed", "touch other; ls"), text("Done."))
    assert commands(bench.work(task))[-1].output.split()[-2:] == ["allowed", "app.log"]
    assert names_in(folder) == ["allowed", "app.log"]


def test_what_it_writes_counts_against_max_disk(bench, model, granted):
    task = granted(sandbox=True, max_disk="2MB")
    model.replies(terminal("head -c 5M /dev/zero > /tmp/big"), text("Done."))
    run = bench.work(task)
    assert run.status == "failed" and "max_disk" in run.reason


def test_it_goes_with_no_answer_that_lets_commands_write(bench, folder):
    [asked] = bench.work(bench.create("$ ls", model="script", workdir=str(folder))).approvals
    for more in ({"always": True}, {"rules": ["ls"]}, {"rest_of_run": True}, {"together": True}):
        with pytest.raises(InputError, match="by itself"):
            bench.scheduler.approve(asked, read_only=True, **more)


def test_at_the_command_line(bench, folder):
    task = bench.create("$ cat app.log", model="script", workdir=str(folder))
    run = bench.work(task)
    assert "--read-only" in bench.notices()[0][1] and str(folder) in bench.notices()[0][1]
    assert bench.scheduler.permits(task, "ls").asks
    assert "For 1h" in bench.cli("approve", run.approvals[0].id, "--read-only", "--for", "1h").stdout
    assert bench.resume(run).output == "ERROR timeout"
    assert "would run read-only" in bench.cli("permits", task.id, "awk '{print $1}' app.log").stdout
    [grant] = bench.scheduler.grants()
    assert timedelta(minutes=50) < grant.expires_at - now() <= timedelta(hours=1)
    bench.sql("UPDATE grants SET expires_at = created_at")
    assert bench.work(task).status == "waiting"


def test_on_the_page_and_over_http(bench, folder):
    [asked] = bench.work(bench.create("$ ls", model="script", workdir=str(folder))).approvals
    [other] = bench.work(bench.create("$ ls", name="other", model="script", workdir=str(folder))).approvals
    with serving(bench) as served, served.client(served.token) as client:
        assert client.post(f"/api/approvals/{other.id}/approve", json={"read_only": True}).json()["read_only"]
        client.get("/login", params={"token": served.token})
        person = Visitor(client)
        assert f'all of "{folder}"' in person.open(f"/approvals/{asked.id}").text
        person.decide(asked, "read_only")
        assert person.open("/grants").text.count("may run any command read-only") == 2
        person.decide(asked, "undo")
    assert [grant.task_name for grant in bench.scheduler.grants()] == ["other"]
