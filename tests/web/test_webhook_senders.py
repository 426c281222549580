"""Each kind of sender's proof and events, replays, and senders that stall."""

import base64
import json
import socket
import subprocess
from contextlib import ExitStack, suppress

import httpx
import pytest

from tareas.errors import InputError
from tareas.text.masking import HIDDEN, Mask
from tareas.text.webhook_secrets import new_secret
from tareas.web import connections
from tests.support.inherited import BIN
from tests.support.model_server import call, text
from tests.support.servers import free_port, wait_for
from tests.support.site import Site
from tests.support.web import serving
from tests.support.webhooks import bearing, from_github, standard

OPENED = b'{"action": "opened"}'
THEIRS = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("senders")) as site, serving(site) as web, web.client() as client:
        yield site, web, client


def hooked(site, **settings):
    task = site.create(schedule="manual")
    return task, f"/webhooks/{task.id}", site.scheduler.webhook(task, **settings).secret


def from_svix(secret, body, delivery_id, age=0):
    return {
        name.replace("webhook", "svix"): value
        for name, value in standard(secret, body, delivery_id, age).items()
    }


def test_a_new_secret_is_a_signing_key_for_gitlab_and_an_old_one_is_still_masked():
    for secret in (new_secret() for _ in range(50)):
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        assert (len(key), f"whsec_{base64.b64encode(key).decode()}") == (32, secret)
    assert Mask([])(f"whsec_tareas{'a1' * 21} {secret}") == f"{HIDDEN} {HIDDEN}"


def test_gitlab_basic_and_svix_open_it_only_with_the_secret(shared):
    site, _, client = shared
    _, path, secret = hooked(site)
    for key, status in ((new_secret(), 401), (secret, 202)):
        for how in (
            {"headers": {"X-Gitlab-Token": key}},
            {"auth": ("anyone", key)},
            {"auth": (key, "")},
            {"headers": from_svix(key, OPENED, "msg_1")},
        ):
            assert client.post(path, content=OPENED, **how).status_code == status, how
    for headers in (
        {"Authorization": b"Basic \xf1!"},
        from_svix(secret, OPENED, "msg_2", age=400),
        from_svix(secret, OPENED, "msg_1") | {"webhook-id": "new"},
    ):
        assert client.post(path, content=OPENED, headers=headers).status_code == 401


def test_a_secret_that_the_sender_made(shared, tmp_path):
    site, web, client = shared
    task, path, old = hooked(site)
    (file := tmp_path / "secret").write_text(f"{THEIRS}\r\n", encoding="utf-8-sig")
    done = site.cli("webhook", task.id, "--secret-file", str(file), "--events", "invoice, user.created")
    assert "only invoice, user.created" in done.stdout and THEIRS not in done.stdout
    body = b'{"type": "invoice.paid"}'
    assert client.post(path, content=body, headers=from_svix(THEIRS, body, "1")).status_code == 202
    assert client.post(path, content=body, headers=bearing(old)).status_code == 401

    words = "It's a Secret to Everybody"
    with web.client(web.token) as admin:
        changed = admin.post(f"/api/tasks/{task.id}/webhook", json={"secret": words, "events": []}).json()
    assert (changed["secret"], changed["events"]) == (words, [])
    assert client.post(path, content=body, headers=from_github(words, body, "2")).status_code == 202
    assert client.post(path, content=body, headers=standard("", body, "3")).status_code == 401
    for bad in ({"secret": "short"}, {"secret": f"{words}\nmore"}, {"secret": words, "rotate": True}):
        with pytest.raises(InputError) as refused:
            site.scheduler.webhook(task, **bad)
        assert bad["secret"] not in str(refused.value)
    for events in ("push", [""], ["a,b"], ["*"]):
        with pytest.raises(InputError, match="events"):
            site.scheduler.webhook(task, events=events)


@pytest.mark.parametrize(
    ("header", "body", "event"),
    [
        ({"X-GitHub-Event": "issues"}, {"action": "opened"}, "issues.opened"),
        ({"X-GitHub-Event": "issues"}, {"action": "labeled"}, None),
        ({"X-GitHub-Event": "push"}, {"action": "obey\nme"}, "push"),
        ({"X-GitHub-Event": "push_rule"}, {}, None),
        ({"X-Gitlab-Event": "Push Hook"}, [], "Push Hook"),
        (
            {"X-Gitlab-Event": "Merge Request Hook"},
            {"object_attributes": {"action": "open"}},
            "Merge Request Hook.open",
        ),
        ({}, {"type": "push"}, "push"),
        ({}, {}, None),
    ],
)
def test_only_listed_events_start_a_run(shared, header, body, event):
    site, _, client = shared
    task, path, secret = hooked(site, events=["issues.opened", "push", "merge_request"])
    reply = client.post(path, content=json.dumps(body), headers=bearing(secret) | header)
    assert (reply.status_code, "ignored" in reply.json()) == ((202, False) if event else (200, True))
    assert [run.event for run in site.scheduler.runs(task)] == ([event] if event else [])


@pytest.mark.parametrize("database", ["sqlite"])
def test_a_secret_that_the_sender_made_is_masked_in_the_runs_of_other_tasks(bench, marker):
    bench.scheduler.webhook(bench.create(), secret=THEIRS)
    marker.write_text(f"found {THEIRS}")
    other = bench.create(f"$ cat {marker}", name="other", model="script", trusted=True)
    assert bench.work(other).output == f"found {HIDDEN}"


def test_the_event_reaches_the_agent_its_commands_and_a_retry(bench, model):
    task = bench.create(schedule="manual", trusted=True)
    hook = bench.scheduler.webhook(task, trust_input=True)
    with serving(bench) as web, web.client() as client:
        client.post(
            f"/webhooks/{task.id}", content=OPENED, headers=from_github(hook.secret, OPENED, "1", "issues")
        )
    model.replies(call("terminal", {"command": 'echo "got $TAREAS_EVENT"'}), text("done"))
    run = bench.resume(bench.scheduler.runs(task)[0])
    assert "issues.opened" in json.dumps(model.requests[0].body)
    assert "got issues.opened" in model.requests[1].results[0]
    assert bench.scheduler.retry(run.id).event == "issues.opened"


def test_a_github_delivery_that_is_replayed_under_a_new_id_makes_no_second_run(shared):
    site, _, client = shared
    task, path, secret = hooked(site)
    signed = from_github(secret, OPENED, "1", "issues")
    first = client.post(path, content=OPENED, headers=signed).json()
    for change in (
        {"X-GitHub-Delivery": "2"},
        {"X-GitHub-Delivery": "", "X-GitHub-Event": "push"},
        {"webhook-id": "3"},
    ):
        assert client.post(path, content=OPENED, headers=signed | change).json() == first
    assert client.post(path, content=b"{}", headers=from_github(secret, b"{}", "2")).json() != first
    assert len(site.scheduler.runs(task)) == 2


def stalls(path):
    head = "HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{"
    return [b"", f"POST {path} HTT".encode(), f"POST {path} {head}".encode(), f"POST /login {head}".encode()]


def test_a_sender_that_stalls_or_trickles_is_dropped(shared, monkeypatch, caplog):
    site, web, _ = shared
    monkeypatch.setattr(connections, "PATIENCE_SECS", 0.2)
    _, path, _ = hooked(site)
    for begun in stalls(path):
        with socket.create_connection(("127.0.0.1", web.port), timeout=30) as connection:
            connection.sendall(begun)
            assert connection.recv(1) == b""
    with socket.create_connection(("127.0.0.1", web.port), timeout=30) as connection:
        connection.sendall(b"POST / HTTP/1.1\r\nX-Long: ")

        def is_dropped():
            with suppress(OSError):
                return not connection.send(b"x")
            return True

        wait_for(is_dropped, what="the end of a trickle")
    assert not [record for record in caplog.records if record.exc_info]


def test_a_good_delivery_gets_past_more_stalled_senders_than_the_server_has_files(sqlite_site):
    site, port = sqlite_site, free_port()
    _, path, secret = hooked(site)
    log = site.folder / "web.log"
    with ExitStack() as stack:
        command = ["sh", "-c", 'ulimit -n 160; exec "$0" web', str(BIN / "tareas")]
        output = stack.enter_context(log.open("w"))
        env = site.env | {"TAREAS_WEB_PORT": str(port)}
        stack.callback(
            stack.enter_context(subprocess.Popen(command, env=env, stdout=output, stderr=output)).kill
        )
        wait_for(lambda: "Web is ready" in log.read_text(), what="the web server")
        for begun in stalls(path) * 65:
            stack.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(begun)
        reply = httpx.post(
            f"http://127.0.0.1:{port}{path}", headers=bearing(secret), timeout=30, trust_env=False
        )
    assert reply.status_code == 202
    assert len(log.read_text()) < 1000, log.read_text()[:3000]
