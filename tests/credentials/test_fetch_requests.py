"""`fetch` with a method, headers and a body."""

import json
import os

import pytest

from tests.support.github_server import TOKEN
from tests.support.model_server import Scripted, call, terminal, text

OURS = {"Authorization": "Bearer $GITHUB_TOKEN"}
API = "https://api.github.com"
POST = {"url": f"{API}/a", "method": "POST", "headers": OURS, "body": "one"}
PLAIN_POST = {"url": "https://elsewhere.test/open", "method": "POST", "body": {"a": 1}}


@pytest.fixture
def fetches(bench, model, github):
    github.pages["/open"] = lambda handler: handler.answer(status=204)

    def fetches(task, *calls):
        model.respond_with(lambda r: call("fetch", calls[r.turn]) if r.turn < len(calls) else text("done"))
        return bench.work(task)

    return fetches


def test_what_requests_covers_goes_unasked_and_an_untrusted_task_asks_before_it_writes(
    create, fetches, github
):
    allowed = ["GET api.github.com/a", "POST api.github.com/a", "QUERY api.github.com/graphql"]
    read = {"url": f"{API}/x/../a", "headers": {"Authorization": "Basic me:${GITHUB_TOKEN}"}}
    query = POST | {"url": f"{API}/graphql", "body": {"query": "{ a }"}}
    run = fetches(create(requests=allowed), read, query, POST)
    assert (run.approvals, [each.status for each in run.secret_requests]) == ([], [200, 200, 201])
    assert (github.seen[0].path, github.seen[0].login) == ("/a", f"me:{TOKEN}")
    run = fetches(create(name="b", requests=allowed, trusted=False), read, query, POST)
    assert (run.status, len(github.seen), [a.kind for a in run.approvals]) == ("waiting", 5, ["request"])


def test_a_request_can_be_denied_for_a_time(bench, create, fetches, github):
    task = create()
    run = fetches(task, POST)
    bench.scheduler.deny(run.approvals[0], lasting="1h")
    bench.resume(run)
    run = fetches(task, POST, POST | {"body": "two"})
    assert (run.steps[1].status, len(run.approvals), github.seen) == ("denied", 1, [])


def test_a_trial_uses_the_secret_and_never_shows_it(bench, create, model, github):
    model.replies(call("fetch", {"url": f"{API}/a", "headers": OURS}), call("fetch", POST))
    run = bench.resume(bench.scheduler.trial(create(), prompt="Another"))
    assert (run.status, [each.secrets for each in run.secret_requests]) == ("waiting", [("GITHUB_TOKEN",)])
    assert len(github.seen) == 1 and TOKEN not in run.model_dump_json()


def test_always_grants_exactly_that_request(bench, create, fetches, github):
    task = create()
    run = fetches(task, POST)
    assert "only GET and HEAD" in run.approvals[0].why
    bench.scheduler.approve(run.approvals[0], always=True)
    assert bench.resume(run).status == "succeeded"
    run = fetches(task, POST, POST | {"body": "two"})
    assert (run.status, run.steps[1].permit) == ("waiting", "grant")
    assert [seen.body for seen in github.seen] == [b"one", b"one"]
    assert [grant.kind for grant in bench.scheduler.grants()] == ["request"]


def test_the_rest_of_a_run_does_not_go_beyond_requests_and_a_denial_sends_nothing(
    bench, create, fetches, github
):
    run = fetches(create(trusted=False), PLAIN_POST, PLAIN_POST | {"body": "b"}, POST)
    bench.scheduler.approve(run.approvals[0], rest_of_run=True)
    run = bench.resume(run)
    assert (run.status, len(github.seen)) == ("waiting", 2)
    bench.scheduler.deny(run.approvals[-1])
    assert (bench.resume(run).status, len(github.seen)) == ("failed", 2)


def test_the_rest_of_a_run_leaves_a_request_of_the_same_reply_waiting(bench, create, github, model):
    model.replies(Scripted(calls=terminal("true").calls + call("fetch", POST).calls), text("done"))
    run = bench.work(create(trusted=False))
    bench.scheduler.approve(run.approvals[0], rest_of_run=True)
    run = bench.resume(run)
    assert (run.status, [a.status for a in run.approvals], github.seen) == (
        "waiting",
        ["approved", "pending"],
        [],
    )


def test_without_a_secret_a_write_asks_as_a_command_would(bench, fetches, github):
    listed = {"tools": ["fetch"], "hosts": ["elsewhere.test"]}
    assert fetches(bench.create(name="a", **listed), PLAIN_POST).status == "waiting"
    assert (
        fetches(bench.create(name="b", tools=["fetch"], trusted=True, sandbox=True), PLAIN_POST).status
        == "waiting"
    )
    confined = bench.create(name="c", trusted=True, sandbox=True, **listed)
    assert fetches(confined, PLAIN_POST | {"url": API}).hosts_refused == ["api.github.com"]
    assert github.seen == []
    assert fetches(confined, PLAIN_POST).steps[1].permit == "trust"
    assert fetches(bench.create(name="d", tools=["fetch"], trusted=True), PLAIN_POST).status == "succeeded"
    assert [(json.loads(s.body), s.headers["Content-Type"]) for s in github.seen] == [
        ({"a": 1}, "application/json")
    ] * 2


def test_what_no_person_could_approve_is_refused_without_asking(create, fetches, github, model):
    causes = {
        "is sent only to api.github.com": {"url": "https://elsewhere.test/"},
        "only over https": {"url": "http://api.github.com/"},
        "other credentials": {"headers": {"Authorization": "Bearer ghp_OfAStranger"}},
        "$OPENAI_API_KEY is not one of the task's secrets": {"headers": {"X-Key": "$OPENAI_API_KEY"}},
        "must be one line": {"headers": {"X-A": "a\r\n\r\nb"}},
        "Use method and url": {"headers": {"X-HTTP-Method-Override": "DELETE"}},
        "method must be one of": {"method": "TRACE"},
        "A GET has no body": {"method": "get"},
        "the most is 100,000": {"body": "x" * 100_001},
    }
    run = fetches(create(), *(POST | change for change in causes.values()))
    told = [step.output for step in run.steps if step.kind == "tool"]
    assert [cause for cause, output in zip(causes, told, strict=True) if cause not in output] == []
    assert (run.approvals, github.seen) == ([], [])


def test_a_redirect_takes_no_secret_elsewhere_and_stays_within_requests(create, fetches, github, model):
    targets = {"/a/in": "/a/end", "/a/out": f"https://elsewhere.test/open?{TOKEN}", "/a/beyond": "/b"}
    for path, target in targets.items():
        github.pages[path] = lambda handler, to=target: handler.answer(status=307, headers={"Location": to})
    calls = [{"url": API + path, "headers": OURS} for path in targets]
    task = create(requests=["GET api.github.com/a/**", "POST api.github.com/a/in"])
    run = fetches(task, *calls, POST | {"url": f"{API}/a/in"})
    paths = ["GET /a/in", "GET /a/end", "GET /a/out", "GET /a/beyond", "POST /a/in"]
    assert [line.replace("api.github.com", "") for line in github.lines()] == paths
    [elsewhere] = (seen for seen in github.seen if seen.host == "elsewhere.test")
    assert (elsewhere.login, TOKEN in elsewhere.path, len(run.secret_requests)) == ("", False, 5)


def test_an_echo_is_masked_even_inside_basic(create, fetches, github):
    github.pages["/"] = lambda handler: handler.answer(handler.headers["Authorization"].encode())
    run = fetches(create(), {"url": API, "headers": {"Authorization": "Basic me:$GITHUB_TOKEN"}})
    assert run.steps[1].output.strip(".") == "Basic «masked»"


def test_a_write_whose_answer_is_lost_is_not_sent_again(create, fetches, github, model):
    github.pages["/a"] = lambda handler: setattr(handler, "close_connection", True)
    run = fetches(create(requests=["POST api.github.com/a"]), POST, POST)
    assert [step.status for step in run.steps if step.kind == "tool"] == ["interrupted", "refused"]
    assert (len(github.seen), [each.status for each in run.secret_requests]) == (1, [None])
    assert "outcome is unknown" in model.requests[1].results[0]


@pytest.mark.parametrize("database", ["postgres"])
def test_the_longest_body_can_be_granted(bench, create, fetches, github):
    task, longest = create(), POST | {"body": os.urandom(50_000).hex()}
    run = fetches(task, longest)
    bench.scheduler.approve(run.approvals[0], always=True)
    assert [bench.resume(run).status, fetches(task, longest).status] == ["succeeded"] * 2
    assert [seen.body.decode() for seen in github.seen] == [longest["body"]] * 2
