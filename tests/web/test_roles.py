"""Every route and page, for each role."""

import re
from contextlib import ExitStack

import pytest
from fastapi.routing import iter_route_contexts

from tareas.operations.people import people
from tareas.web.access import Access
from tareas.web.api import create_api
from tareas.web.app import create_app
from tests.support.site import Site
from tests.support.web import serving
from tests.web.pages.visitor import Visitor, ask, end, status_of

ROLES = ("anyone", "viewer", "approver", "admin")
NEW = {"name": "Report", "schedule": "daily", "prompt": "Write the report"}
# The least role of each route.
ROUTES = {
    "anyone": "GET /healthz, GET /openapi.json, GET /login, POST /login, POST /webhooks/{id}",
    "viewer": """
        GET /api/tasks, GET /api/tasks/{id}, GET /api/tasks/{id}/permits, GET /api/runs, GET /api/runs/{id},
        GET /api/approvals, GET /api/approvals/{id}, GET /api/grants, GET /metrics, POST /mcp, POST /mcp/,
        GET /, GET /health, GET /approvals, GET /approvals/{id}, GET /grants, GET /tasks, GET /tasks/{id},
        GET /results, POST /results, GET /runs, GET /runs/{id}, POST /logout, GET /spend, GET /api/spend,
        GET /runs/{id}/files/{name}, GET /api/runs/{id}/files/{name}, GET /api/export,
        GET /runs/{id}/diff, GET /api/runs/{id}/diff, GET /runs/{id}/full, GET /api/tasks/{id}/note""",
    "approver": """
        POST /api/tasks/{id}/pause, POST /api/tasks/{id}/resume, POST /api/tasks/{id}/run,
        POST /api/runs/{id}/cancel, POST /api/approvals/{id}/approve, POST /api/approvals/{id}/deny,
        DELETE /api/grants/{id}, POST /approvals/{id}, POST /grants/{id}/revoke, POST /tasks/{id}/pause,
        POST /tasks/{id}/resume, POST /tasks/{id}/run, POST /runs/{id}/cancel, POST /runs/{id},
        POST /api/approvals/{id}/answer, POST /api/runs/{id}/reply, POST /api/runs/{id}/retry,
        POST /runs/{id}/retry, POST /api/approvals/{id}/rerun, POST /tasks/{id}/try,
        POST /api/tasks/{id}/try""",
    "admin": """
        POST /api/tasks, PATCH /api/tasks/{id}, DELETE /api/tasks/{id}, GET /api/people, POST /api/people,
        PATCH /api/people/{name}, DELETE /api/people/{name}, GET /tasks/new, POST /tasks/new,
        POST /tasks/preview, POST /api/import, POST /api/tasks/{id}/undelete, POST /tasks/{id}/undelete,
        GET /tasks/preview, GET /tasks/{id}/edit, POST /tasks/{id}/edit, GET /tasks/{id}/delete,
        POST /tasks/{id}/delete, GET /tasks/{id}/webhook, POST /tasks/{id}/webhook,
        POST /api/tasks/{id}/webhook, DELETE /api/tasks/{id}/webhook, GET /tasks/{id}/note,
        POST /tasks/{id}/note, PUT /api/tasks/{id}/note, GET /recipes, GET /recipes/{id},
        POST /recipes/{id}, GET /people, POST /people, POST /people/{id}, GET /audit""",
}
LEAST = {tuple(route.split()): role for role, routes in ROUTES.items() for route in routes.split(",")}


def allowed(role, method, path):
    return ROLES.index(role) >= ROLES.index(LEAST[method, path])


@pytest.fixture(scope="module")
def _installation(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("roles")) as site, serving(site) as served:
        yield site, served, {role: people.add(site.ctx, f"The {role}", role).token for role in ROLES[1:]}


@pytest.fixture
def home(_installation):
    yield _installation[0]
    for table in ("scheduled_tasks", "runs", "approvals", "grants", "audit_events"):
        _installation[0].sql(f"DELETE FROM {table}")


@pytest.fixture
def visitor(_installation):
    """Makes someone with a role's bearer token and a login."""
    _, served, tokens = _installation
    with ExitStack() as stack:

        def make(role):
            client = stack.enter_context(served.client(tokens.get(role)))
            client.get("/login", params={"token": tokens.get(role)})
            return Visitor(client)

        yield make


def test_no_route_is_missing_from_the_table(home):
    access = Access(home.ctx)
    apps = create_app(home.ctx), create_api(home.ctx, access)
    found = {
        (method, route.path)
        for app in apps
        for route in iter_route_contexts(app.routes)
        for method in route.methods or ["POST"]
        if method != "HEAD" and route.path != "/static"
    }
    assert found == LEAST.keys()


@pytest.mark.parametrize("role", ROLES)
def test_each_route_opens_to_its_roles_and_no_other(visitor, role):
    someone = visitor(role)
    proof = next(iter(someone.open("/").forms.values())).get("proof", "")
    for method, path in sorted(LEAST, key=lambda route: route[1] == "/logout"):
        page = not path.startswith(("/api/", "/mcp", "/metrics"))
        query = {"command": "true"} if path.endswith("/permits") else {}
        body = {"data": {"proof": proof}} if page else {"json": {}}
        reply = someone.client.request(method, re.sub("{.*}", "0", path), params=query, **body)
        to_login = reply.next_request and reply.next_request.url.path == "/login"
        if allowed(role, method, path):
            assert reply.status_code not in (401, 403, 405, 500), (method, path)
            assert not to_login or path == "/logout", (method, path)
        elif role == "anyone":
            assert to_login if page else reply.status_code == 401, (method, path)
        else:
            assert (reply.status_code, "You may not" in reply.text) == (403, True), (method, path)


@pytest.mark.parametrize("role", ROLES[1:])
def test_pages_offer_what_the_role_can_use_and_nothing_else(home, visitor, role):
    someone, offered = visitor(role), set()

    def look(ids):
        for method, path in LEAST:
            is_page = method == "GET" and not re.match("/(api|metrics|healthz|openapi|login)", path)
            if is_page and allowed(role, method, path) and not path.endswith(("/preview", "{name}", "/diff")):
                page = someone.open(path.format(id=ids.get(path.split("/")[1], "0")))
                assert f"The {role} {role}Log out" in page.text, path
                forms = [("POST", address) for address in page.forms if not address.endswith("/tasks")]
                for verb, address in forms + [("GET", link) for link in page.links()]:
                    route = re.sub(r"[0-9a-f-]{36}", "{id}", re.sub(r"^http://[^/]*|[?#].*", "", address))
                    offered.add((verb, re.sub("^/(people|recipes)/.+", r"/\1/{id}", route)))

    look({"recipes": "page"})
    task = home.create()
    home.scheduler.approve(ask(home, task=home.create(name="granted")).id, always=True)
    ended = end(home, task, output="Done")
    request = ask(home, ["ls", "pwd"], task=task)
    look({"approvals": request.id, "tasks": task.id, "runs": request.run_id})
    home.scheduler.delete(home.create(name="removed"))
    if any(address.endswith("/undelete") for address in someone.open("/tasks?state=removed").forms):
        offered.add(("POST", "/tasks/{id}/undelete"))
    home.scheduler.pause(task)
    look({"approvals": request.id, "tasks": task.id, "runs": ended.id})

    assert [route for route in offered & LEAST.keys() if not allowed(role, *route)] == []
    forms = {
        route
        for route in LEAST
        if route[0] == "POST" and not re.match("/(api|mcp|login|webhooks|tasks/preview)", route[1])
    }
    assert offered & forms == {route for route in forms if allowed(role, *route)}
    assert ("Open Flower" in someone.open("/health").text) == (role == "admin")


def test_an_input_keeps_trust_only_from_an_admin_and_a_double_click_retries_once(home, visitor):
    task, approver, admin = home.create(trusted=True), visitor("approver"), visitor("admin")
    path, keyed = f"/api/tasks/{task.id}/run", {"Idempotency-Key": "one"}
    run = approver.client.post(path, json={"input": "<b>v2"}, headers=keyed).json()
    assert (run["lost_trust"], run["started_by"]) == (True, "The approver")
    assert not admin.client.post(path, json={"input": "v2"}).json()["lost_trust"]
    assert approver.client.post(path, json={"input": "<b>v2"}, headers=keyed).json()["id"] == run["id"]
    assert approver.client.post(path, json={"input": "v3"}, headers=keyed).status_code == 409
    for body in ({"imput": "v2"}, {"input": {"a": 1}}, {"input": "\0"}):
        assert admin.client.post(path, json=body).status_code == 422
    assert admin.client.post(f"/api/runs/{run['id']}/retry").status_code == 409

    home.scheduler.cancel(run["id"])
    page = approver.open(f"/runs/{run['id']}")
    assert "Input <b>v2" in page.text and "its input did not come from an admin" in page.text
    first, second = (approver.submit(page, "/retry") for _ in range(2))
    assert first.url == second.url != page.url
    assert f"as a retry of run {run['id'][:8]} (The approver), with an input" in first.text
    home.scheduler.edit(task, prompt="Something else")
    assert "Run again" not in approver.open(page.url).text
    assert approver.client.post(f"/api/runs/{run['id']}/retry").status_code == 403
    assert admin.client.post(f"/api/runs/{run['id']}/retry").json()["lost_trust"]


def test_only_an_admin_approves_trust(home, visitor):
    home.scheduler.call(NEW | {"action": "create", "trusted": True})
    [request] = home.scheduler.approvals()
    approver = visitor("approver")
    page = approver.open(f"/approvals/{request.id}")
    assert 'value="approve"' not in page.source and "Only an admin can approve" in page.text
    assert approver.decide(request, "approve").status == 403
    assert approver.client.post(f"/api/approvals/{request.id}/approve").status_code == 403
    assert status_of(home, request) == "pending"
    assert "by The admin (web)" in visitor("admin").decide(request, "approve").text


def test_the_audit_trail_is_refused_by_its_own_name(visitor):
    assert "You may not read the audit trail" in visitor("approver").open("/audit").text


def test_decisions_grants_and_the_audit_trail_carry_the_name(home, visitor):
    approver = visitor("approver")
    assert "by The approver (web)" in approver.decide(ask(home), "always").text
    assert home.scheduler.grants()[0].created_by == "The approver (web)"
    denied = approver.client.post(f"/api/approvals/{ask(home, task=home.create(name='b')).id}/deny")
    assert denied.json()["decided_by"] == "The approver (http)"
    events = home.sql("SELECT action FROM audit_events WHERE actor = 'The approver'")
    assert sorted(event.action for event in events) == ["approved", "denied", "granted"]


@pytest.mark.parametrize(
    ("role", "may"),
    [("viewer", ["list"]), ("approver", ["list", "pause"]), ("admin", ["list", "pause", "create"])],
)
def test_a_persons_token_on_mcp_is_an_agent_within_the_role(home, visitor, role, may):
    client, task = visitor(role).client, home.create()

    def call(**arguments):
        message = {"method": "tools/call", "params": {"name": "scheduler", "arguments": arguments}}
        reply = client.post("/mcp", json={"jsonrpc": "2.0", "id": 1} | message)
        return reply.json()["result"]["structuredContent"]

    calls = {"list": {}, "pause": {"id": task.id}, "create": NEW | {"trusted": True}}
    assert [action for action, given in calls.items() if call(action=action, **given)["ok"]] == may
    assert not any(task.trusted for task in home.scheduler.list())
    actors = {event.actor for event in home.sql("SELECT actor FROM audit_events WHERE door = 'mcp'")}
    assert actors == (set() if role == "viewer" else {f"agent of The {role}"})
