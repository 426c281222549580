import json
import re

import pytest

from tests.support.web import serving

NEW = {"name": "Report", "schedule": "daily", "prompt": "Write the report"}


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "/api/tasks", "{", 422, "not JSON"),
        ("POST", "/api/tasks", b"\xff", 422, "not JSON"),
        pytest.param("POST", "/api/tasks", "[" * 100_000, 422, "not JSON", id="deep"),
        ("POST", "/api/tasks", "[]", 422, "JSON object"),
        ("POST", "/api/tasks", "", 422, "name is missing"),
        ("POST", "/api/tasks", json.dumps(NEW | {"schedule": "whenever"}), 422, "whenever"),
        ("POST", "/api/tasks", json.dumps(NEW | {"trustd": True}), 422, 'Did you mean "trusted"'),
        ("POST", "/api/tasks", json.dumps(NEW | {"max_daily_cost": float("nan")}), 422, "max_daily_cost"),
        ("GET", "/api/tasks?limit=0", None, 422, "limit"),
        ("GET", "/api/tasks?cursor=x", None, 422, "next_cursor"),
        ("GET", "/api/runs?status=done", None, 422, "succeeded"),
        ("GET", "/api/runs?task_id=1", None, 422, 'Did you mean "task"'),
        ("GET", "/api/tasks/nothing", None, 404, 'No task matches "nothing"'),
        ("GET", "/api/tasks/a%0Ab", None, 404, "No task matches"),
        ("GET", "/api/jobs", None, 404, "/openapi.json"),
        ("PUT", "/api/tasks", None, 405, "takes GET, POST"),
    ],
)
def test_bad_request_gets_its_cause(person, method, path, body, status, cause):
    reply = person.request(method, path, content=body)
    assert reply.status_code == status
    assert cause in reply.json()["error"]
    assert person.get("/api/tasks").json()["items"] == []


def test_every_route_wants_the_persons_token(web):
    with web.client() as stranger, web.client(web.agent_token) as agent:
        paths = stranger.get("/openapi.json").json()["paths"]
        routes = [
            (method, path) for path in paths.keys() - {"/healthz", "/webhooks/{id}"} for method in paths[path]
        ]
        assert len(routes) == 38
        for method, path in routes:
            path = re.sub("{.*}", "0", path)
            refused = stranger.request(method, path, content="{", params={"token": web.token})
            assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")
            assert agent.request(method, path).status_code == 403


def test_wrong_tokens_are_throttled_without_shutting_out_the_right_one(sqlite_site):
    with serving(sqlite_site) as web, web.client("wrong") as guesser:
        replies = [guesser.post(path) for path in ("/api/tasks", "/mcp") * 6]
        assert [reply.status_code for reply in replies] == [401] * 10 + [429] * 2
        assert 0 < int(replies[-1].headers["retry-after"]) <= 60
        assert guesser.get("/api/tasks", headers={"Authorization": f"Bearer {web.token}"}).status_code == 200


@pytest.mark.parametrize("path", ["/api/tasks", "/mcp"])
def test_large_body_is_refused_with_or_without_a_length(person, path):
    body = json.dumps(NEW | {"prompt": "x" * 1024 * 1024}).encode()
    for content in (body, iter([body])):
        reply = person.post(path, content=content, headers={"Content-Type": "application/json"})
        assert (reply.status_code, "1 MiB" in reply.text) == (413, True)


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:1", "[::1]:8765", "tareas.example.org"])
def test_own_host_names_are_answered(person, host):
    assert person.get("/api/tasks", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example", "[", ""])
def test_other_host_names_reach_only_the_health_check(person, host):
    for path in ("/", "/login", "/api/tasks", "/mcp", "/openapi.json"):
        reply = person.get(path, headers={"Host": host})
        assert (reply.status_code, "public_url" in reply.text) == (400, True)
    assert person.get("/healthz", headers={"Host": host}).json()["error"] == "No beat is running."


def test_mcp_refuses_pages_of_other_sites(person):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    for origin, status in (
        ("https://other.example", 403),
        ("null", 403),
        ("https://tareas.example.org", 200),
    ):
        assert person.post("/mcp", json=ping, headers={"Origin": origin}).status_code == status


def test_every_answer_has_the_security_headers(person):
    replies = [person.get(path) for path in ("/login", "/api/tasks", "/api/jobs", "/nowhere")]
    for reply in [*replies, person.get("/", headers={"Host": "other.example"})]:
        policy = reply.headers["content-security-policy"]
        assert "default-src 'self'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert (reply.headers["x-content-type-options"], reply.headers["cache-control"]) == (
            "nosniff",
            "no-store",
        )


def test_no_page_of_documentation_loads_from_elsewhere(person):
    assert [person.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]
