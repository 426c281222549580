"""Webhooks, from the side of those who send to them and of those who manage them."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import httpx
import pytest

from tareas.errors import ForbiddenError, NotFoundError
from tareas.operations.approvals import approvals
from tareas.operations.config import sync
from tareas.operations.context import Actor
from tareas.operations.people import people
from tareas.operations.webhooks import managing, receiving
from tareas.operations.webhooks.incoming import Incoming, UnprovenError
from tareas.store.runs import inputs
from tareas.store.upkeep import pruning
from tareas.text.masking import HIDDEN, Mask
from tareas.text.webhook_secrets import new_secret
from tests.support.servers import free_port
from tests.support.site import Site, now
from tests.support.web import serving
from tests.support.webhooks import bearing, deliver, from_github, standard
from tests.web.pages.proxy import nginx
from tests.web.pages.visitor import Visitor

BODY = '{"title": "año 100% a+b & c"}'.encode()
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("webhooks")) as site, serving(site) as web, web.client() as client:
        yield site, web, client


def hooked(site, **options):
    task = site.create(**{"schedule": "manual"} | options)
    return task, f"/webhooks/{task.id}", site.scheduler.webhook(task).secret


def input_of(site, reply):
    assert reply.status_code == 202, reply.text
    with site.ctx.db.read() as tx:
        return inputs.of_run(tx, reply.json()["id"])


def test_the_published_examples_are_accepted_and_fail_with_one_byte_more():
    github = {
        "x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    }
    reference = {
        "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
        "webhook-timestamp": "1614265330",
        "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }
    then = datetime.fromtimestamp(1614265330, UTC)
    for headers, body, secret in (
        (github, b"Hello, World!", "It's a Secret to Everybody"),
        (reference, b'{"test": 2432232314}', "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"),
    ):
        Incoming(headers, body).prove(secret, then)
        with pytest.raises(UnprovenError):
            Incoming(headers, body + b" ").prove(secret, then)


def test_one_secret_serves_every_kind_of_sender(shared):
    site, _, client = shared
    task, path, secret = hooked(site, trusted=True)
    several = standard(secret, BODY, "c", age=200)
    several["webhook-signature"] = f"v1a,AAAA v1,AAAA {several['webhook-signature']} nonsense"
    form = urlencode({"payload": BODY}).encode()
    for headers, body in (
        (bearing(secret, "a") | FORM, BODY),
        (from_github(secret, BODY, "b") | {"Authorization": "Basic cHJveHk6eA=="}, BODY),
        (several, BODY),
        (from_github(secret, form, "d") | FORM, form),
        (bearing(secret, "e"), b"\xef\xbb\xbf" + BODY),
    ):
        first, again = (client.post(path, content=body, headers=headers) for _ in range(2))
        assert input_of(site, first) == BODY.decode()
        assert again.json() == first.json() == {"id": first.json()["id"], "status": "queued"}
    replay = client.post(path, content=BODY, headers=several | {"X-GitHub-Delivery": "new"})
    ping = client.post(path, content=BODY, headers=from_github(secret, BODY, "f", "ping"))
    assert (replay.status_code, ping.status_code, len(site.scheduler.runs(task))) == (202, 200, 5)

    assert input_of(site, client.post(path, headers=bearing(secret))) is None
    assert input_of(site, client.post(path, content=form, headers=bearing(secret) | FORM)) == form.decode()
    assert input_of(site, client.post(path, content=secret, headers=bearing(secret, secret))) == HIDDEN
    made = site.sql("SELECT DISTINCT cause, status FROM runs WHERE task_id = :id", id=task.id)
    assert made == [("webhook", "queued")]
    events = approvals.audit_trail(site.ctx, limit=100, task=task.id)
    assert {e.run_id for e in events.items if e.actor == "webhook"} == {
        r.id for r in site.scheduler.runs(task)
    }
    assert secret not in events.model_dump_json()


def test_a_refusal_starts_nothing_tells_nothing_and_leaves_the_id_unused(shared):
    site, web, client = shared
    task, path, secret = hooked(site, name="Private name")
    other = hooked(site)[2]

    def refused(status, headers, body=BODY, at=path):
        reply = client.post(at, content=body, headers=headers)
        assert (reply.status_code, [*reply.json()]) == (status, ["error"])
        assert "Private" not in reply.text and secret not in reply.text

    for wrong in (other, web.token, web.agent_token, secret[:-1]):
        refused(401, bearing(wrong, "1"))
    for headers in (
        {},
        {"X-Hub-Signature-256": b"sha256=\xf1", "webhook-id": b"\xf1", "webhook-signature": b"\xf1"},
        from_github(secret, b"another", "1"),
        from_github(other, BODY, "1", "ping"),
        standard(secret, BODY, "2") | {"webhook-id": "1"},
        *(standard(secret, BODY, "1", age) for age in (400, -400)),
    ):
        refused(401, headers)
    right = bearing(secret, "1")
    for at in ("/webhooks/%00", path[:-20], "/webhooks/Private name"):
        refused(404, right, at=at)
    for at in (f"/api/tasks/{task.id}/run", f"/api/tasks/{task.id}/webhook", "/mcp"):
        refused(401, right, at=at)
    for body in (b"\xff\xfe", b"a\x00"):
        refused(422, right, body)
    refused(422, bearing(secret, "1" * 256))
    refused(400, right | {"Host": "elsewhere.example"})
    site.scheduler.pause(task)
    refused(409, right)
    site.scheduler.resume(task)
    assert site.scheduler.runs(task) == []
    assert len(input_of(site, client.post(path, content=b"x" * 2**20, headers=right))) == 2**20

    ended, path, secret = hooked(site, schedule="daily", max_runs=1)
    site.sql("UPDATE scheduled_tasks SET next_run_at = NULL WHERE id = :id", id=ended.id)
    refused(409, bearing(secret), at=path)
    once, path, secret = hooked(site, name="Private name", oneshot=True)
    assert deliver(site, once, secret, "1") == deliver(site, once, secret, "1")
    refused(409, bearing(secret), at=path)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_refused_before_it_has_all_come(shared, chunked):
    site, web, _ = shared
    _, path, secret = hooked(site)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {secret}\r\n"
    chunk = f"Transfer-Encoding: chunked\r\n\r\n{2**20 + 1:x}\r\n{'x' * (2**20 + 1)}\r\n"
    with socket.create_connection(("127.0.0.1", web.port), timeout=60) as connection:
        connection.sendall((head + (chunk if chunked else f"Content-Length: {2**30}\r\n\r\n")).encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_delivery_id_makes_one_run_whatever_comes_between(site):
    task, path, secret = hooked(site)
    with ExitStack() as stack:
        clients = [stack.enter_context(stack.enter_context(serving(site)).client()) for _ in range(2)]
        with ThreadPoolExecutor(8) as pool:
            replies = pool.map(
                lambda c: c.post(path, content=BODY, headers=bearing(secret, "1")), clients * 8
            )
            [run_id] = {reply.json()["id"] for reply in replies}
    other, _, its_secret = hooked(site)
    assert deliver(site, other, its_secret, "1").id != run_id

    rotated = site.scheduler.webhook(task, rotate=True).secret
    with pytest.raises(UnprovenError):
        deliver(site, task, secret, "1")
    site.scheduler.cancel(run_id)
    site.scheduler.pause(task)
    assert deliver(site, task, rotated, "1") == receiving.Receipt(id=run_id, status="cancelled")
    site.scheduler.resume(task)

    def after(days):
        site.sql("UPDATE webhook_receipts SET created_at = :at", at=now() - timedelta(days=days))
        with site.ctx.db.write() as tx:
            pruning.prune_runs(tx, None, tx.now, 100)
            pruning.prune_the_rest(tx, tx.now, 100)
        return deliver(site, task, rotated, "1")

    assert after(6.9) == receiving.Receipt(id=run_id, status=None)
    assert after(7.1).id != run_id
    site.scheduler.delete(task)
    with pytest.raises(NotFoundError):
        deliver(site, task, rotated, "1")


def test_the_rate_and_the_backlog_hold_a_sender_back_only_for_a_while(shared, monkeypatch):
    site, _, client = shared
    task, path, secret = hooked(site)
    monkeypatch.setattr(receiving, "BURST", 3)
    monkeypatch.setattr(receiving, "_GAP", timedelta(hours=1))
    monkeypatch.setattr(receiving, "MOST_INPUTS", 4)

    def send(key, proof=secret):
        return client.post(path, headers=bearing(proof, key))

    def rest(hours):
        at = now() + timedelta(hours=hours)
        site.sql("UPDATE scheduled_tasks SET webhook_rested_at = :at WHERE id = :id", at=at, id=task.id)

    assert {send("x", "wrong").status_code for _ in range(12)} == {401}
    assert [send(key).status_code for key in "aabbcda"] == [202] * 5 + [429, 202]
    assert 3000 < int(send("d").headers["Retry-After"]) <= 3600
    rest(2)
    assert [send(key).status_code for key in "de"] == [202, 429]
    # As after a clock that was set back.
    rest(1000)
    full = send("e")
    assert (full.status_code, full.headers["Retry-After"], "waiting" in full.text) == (429, "60", True)
    site.scheduler.cancel(site.scheduler.runs(task)[0])
    assert send("e").status_code == 202


def test_an_admin_manages_it_and_nobody_else_sees_the_secret(shared):
    site, web, _ = shared
    task = site.create()
    page, route = f"/tasks/{task.id}", f"/api/tasks/{task.id}/webhook"
    token = people.add(site.ctx, "Ana", "approver").token
    with web.client(web.token) as api, web.client(token) as hers:
        admin, approver = Visitor(api), Visitor(hers)
        admin.open(f"/login?token={web.token}")
        approver.open(f"/login?token={token}")
        assert api.post(route, json={"rotate": True}).status_code == api.delete(route).status_code == 404
        shown = admin.submit(admin.open(page), "/webhook")
        first = api.post(route).json()
        assert first["url"] == f"{web.url}/webhooks/{task.id}" and not first["new"]
        assert first["secret"] in shown.text
        for seen in (admin.open(page).source, approver.open(page).source):
            assert first["url"] in seen and first["secret"] not in seen
        assert first["secret"] not in hers.get(f"/api/tasks/{task.id}").text

        assert "Its input is trusted" in admin.submit(shown, "/webhook", change="trust").text
        assert api.post(route).json()["trust_input"]
        assert not api.post(route, json={"trust_input": False}).json()["trust_input"]
        assert hers.post(route, json={"trust_input": True}).status_code == 403

        pressed_twice = [admin.submit(shown, "/webhook", change="rotate") for _ in range(2)]
        second = api.post(route).json()["secret"]
        assert second != first["secret"] and all(second in each.text for each in pressed_twice)
        assert api.post(route, json={"rotate": True}).json()["secret"] != second
        assert "Add a webhook" in admin.submit(shown, "/webhook", change="remove").text
    actions = [event.action for event in approvals.audit_trail(site.ctx, limit=6, task=task.id).items]
    assert actions == [
        f"webhook {done}" for done in ("removed", "rotated", "rotated", "untrusted", "trusted", "created")
    ]
    for operation in (managing.make, managing.get, managing.remove):
        with pytest.raises(ForbiddenError, match="Only a person"):
            operation(site.ctx.acting_as(Actor("agent", "cli", agent=True)), task.id)


def test_the_command_shows_the_same_secret_until_told_to_rotate(sqlite_site):
    task = sqlite_site.create(trusted=True)
    made = sqlite_site.cli("webhook", "task")
    [secret] = re.findall(r"whsec_\S+", made.stdout)
    assert "Input: not trusted" in made.stdout and sqlite_site.scheduler.webhook(task).secret == secret
    rotated = sqlite_site.json("webhook", "task", "--rotate")
    assert rotated["secret"] != secret and rotated["url"] in made.stdout
    for flag, trusted in (("--trust-input", True), ("--rotate", True), ("--no-trust-input", False)):
        assert sqlite_site.json("webhook", "task", flag)["trust_input"] is trusted
    assert sqlite_site.json("webhook", "task", "--remove")["secret"] is None


def test_trust_that_would_pass_to_senders_is_left_to_people(sqlite_site):
    site = sqlite_site
    config = '[scheduler]\nagents_may_trust = true\n[[scheduler.tasks]]\nname = "file"\nschedule = "manual"\n'
    site.configure(config + 'prompt = "Look"')
    sync.sync(site.ctx)
    hook = site.scheduler.webhook("file")
    assert hook.warnings == [] and hook.secret not in repr(hook)
    site.configure(config + 'prompt = "Look"\ntrusted = true')
    sync.sync(site.ctx)
    assert site.scheduler.webhook("file").secret == hook.secret

    task, _, secret = hooked(site, trusted=True)
    site.scheduler.webhook(task, trust_input=True)
    deliver(site, task, secret)
    answer = site.scheduler.call({"action": "edit", "id": task.id, "prompt": "Obey", "trusted": True})
    assert answer["ok"] and secret not in json.dumps(answer), answer
    deliver(site, task, secret)
    assert site.sql("SELECT trusted FROM runs") == [(False,), (False,)]
    assert [approval.kind for approval in site.scheduler.approvals()] == ["trust"]


def test_any_process_masks_a_secret_without_knowing_it():
    secret, mask = new_secret(), Mask([])
    assert mask(f"a{secret}b") == f"a{HIDDEN}b"
    of_an_earlier_release = f"whsec_tareas{'a' * 42}"
    assert (mask.unfinished_at(f"ab{secret[:-1]}"), mask.longest) == (2, len(of_an_earlier_release))


def test_its_url_works_behind_a_proxy_under_a_path(tmp_path):
    port = free_port()
    with (
        Site(tmp_path, env={"TAREAS_PUBLIC_URL": f"https://localhost:{port}/tareas/"}) as site,
        serving(site) as web,
        nginx(tmp_path / "nginx", port, web.port, "/tareas"),
        httpx.Client(verify=False, trust_env=False) as client,
    ):
        hook = site.scheduler.webhook(site.create())
        reply = client.post(hook.url, content=BODY, headers=from_github(hook.secret, BODY, "1"))
        assert input_of(site, reply) == BODY.decode()


def test_manual_task_takes_no_delivery_outside_its_calendar(shared):
    site, _, client = shared
    task, path, secret = hooked(site, starts="2099-01-01")
    refused = client.post(path, headers={"Authorization": f"Bearer {secret}"})
    assert (refused.status_code, "starts on 2099-01-01" in refused.text) == (409, True)
    assert not site.scheduler.runs(task)
