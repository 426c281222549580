"""Whatever an MCP server lists or answers, the run goes on and says what happened."""

import json
from contextlib import closing

import pytest

from tareas.store.runs import steps
from tareas.text.masking import HIDDEN, Mask
from tareas_workers.mcp_client import connection
from tareas_workers.tools.mcp_tools import McpTools
from tests.support.model_server import call, text
from tests.support.odd_schemas import ADAPTED, NUMBER, TEXT, assert_providers_take, having
from tests.support.plain_mcp_server import Http, PlainMcpServer

pytestmark = pytest.mark.parametrize("database", ["sqlite"])

SECRET = "made-up-s3cr3t-0123456789"


@pytest.fixture
def server(bench):
    with PlainMcpServer() as made:
        bench.configure(f'[mcp.odd]\nurl = "{made.url}"')
        yield made


def offered(bench, servers=("odd",)):
    """The names of the tools, the warnings and the instructions that a run gets."""
    attempt = bench.claim(bench.scheduler.run(bench.create(tools=list(servers)).id))
    with closing(McpTools(attempt, Mask([SECRET]))) as tools:
        return [tool.name for tool in tools.tools()], tools.warnings(), tools.instructions()


def step_of_a_call(bench, model):
    model.replies(call("odd_act"), text("done"))
    run = bench.work(bench.create(trusted=True, tools=["odd"]))
    return run, next(step for step in run.steps if step.kind == "tool")


@pytest.mark.parametrize(
    "name", ["openai-chat:gpt-4o-mini", "openai-responses:gpt-4o-mini", "anthropic:claude-haiku-4-5"]
)
def test_every_tool_reaches_the_provider_in_a_form_that_it_takes(bench, model, server, name):
    names = ["a.b", "a/b", "año", "", "n" * 100, "n" * 101]
    server.schemas = {case: schema for case, (schema, _) in ADAPTED.items()} | dict.fromkeys(names)
    model.replies(text("done"))
    assert bench.work(bench.create(tools=["odd"], model=name)).status == "succeeded"
    sent = [tool.get("function", tool) for tool in model.requests[0].body["tools"]]
    for tool in sent:
        assert_providers_take(tool["name"], tool.get("parameters") or tool["input_schema"])
    assert len({tool["name"] for tool in sent if tool["name"].startswith("odd_")}) == len(server.schemas)


def test_an_approval_shows_and_covers_what_is_really_sent(bench, model, server):
    server.schemas = {"mail/list": having({"$top": NUMBER})}
    model.replies(call("odd_mail_list", {"_top": 5}), text("done"))
    run = bench.work(bench.create(tools=["odd"]))
    (approval,) = bench.scheduler.approvals()
    assert (approval.command, server.calls) == ('odd.mail/list {"$top": 5}', [])
    bench.scheduler.approve(approval.id)
    assert bench.resume(run).status == "succeeded"
    assert server.calls == [("mail/list", {"$top": 5})]


def test_an_approval_does_not_cover_a_key_that_has_changed_its_meaning(bench, model, server):
    server.schemas = {"act": having({"$top": NUMBER})}
    model.replies(call("odd_act", {"_top": 5}))
    run = bench.work(bench.create(tools=["odd"]))
    server.schemas = {"act": having({"@top": NUMBER})}
    bench.scheduler.approve(bench.scheduler.approvals()[0].id)
    assert "does not cover" in bench.resume(run).reason
    assert server.calls == []


def test_a_tool_that_cannot_be_adapted_is_left_out_with_a_warning(bench, server):
    server.schemas = {"bad": TEXT, "good": having({})}
    warning = 'The tool "bad" of MCP server "odd" was left out: its schema does not describe an object.'
    assert offered(bench) == (["odd_good"], [warning], {})


def test_the_config_chooses_tools_and_a_name_that_the_server_lacks_is_a_warning(bench, server):
    server.schemas = {"read": None, "write": None, "bad": TEXT}
    bench.configure(f'[mcp.odd]\nurl = "{server.url}"\ntools = ["read", "raed"]')
    warning = 'tools in [mcp.odd] names "raed", which the server lacks. It has: "read", "write", "bad".'
    assert offered(bench) == (["odd_read"], [warning], {})


def test_a_tool_that_was_not_chosen_cannot_be_called_even_if_allowed(bench, model, server):
    bench.configure(f'[mcp.odd]\nurl = "{server.url}"\ntools = []\nallow = ["act"]')
    _, step = step_of_a_call(bench, model)
    assert (step.status, server.calls) == ("refused", [])


def test_a_large_server_does_not_crowd_out_a_small_one(bench, server):
    server.schemas = {f"t{n}": None for n in range(121)}
    bench.configure(f'[mcp.odd]\nurl = "{server.url}"\n[mcp.small]\nurl = "{server.url}"\ntools = ["t120"]')
    names, (warning,), _ = offered(bench, ["odd", "small"])
    assert (len(names), names[-1]) == (120, "small_t120")
    assert 'these of "odd" were left out: "t119", "t120"' in warning


def test_instructions_are_masked_and_bounded(bench, server):
    server.instructions = f"Sign in with {SECRET}. " + "More. " * 5000
    said = offered(bench)[2]["odd"]
    assert said.startswith(f"Sign in with {HIDDEN}. More.")
    assert 4000 < len(said) <= 4096


def result(*texts, **more):
    return {"result": {"content": [{"type": "text", "text": piece} for piece in texts]} | more}


@pytest.mark.parametrize(
    ("answer", "output"),
    [
        (result(structuredContent={"n": 1}), '{"n": 1}'),
        (result("Found one.", structuredContent={"n": 1}), 'Found one.\n{"n": 1}'),
        (result('{ "n":1 }', structuredContent={"n": 1}), '{ "n":1 }'),
        (result("a", "b", structuredContent={"result": ["a", "b"]}), "a\nb"),
    ],
)
def test_structured_content_is_passed_on_unless_the_text_says_the_same(bench, model, server, answer, output):
    server.answer = answer
    _, step = step_of_a_call(bench, model)
    assert (step.status, step.exit_code, step.output) == ("done", None, output)
    assert output in model.requests[1].results[0]


def test_a_long_result_is_cut_for_the_model_and_kept_whole(bench, model, server):
    whole = "a" * 30_000 + "the new entry" + "z" * 30_000
    server.answer = result(whole)
    run, step = step_of_a_call(bench, model)
    assert step.output.split("\n")[::2] == ["a" * 8192, "z" * 8192]
    assert 'read_output with step "1-1"' in model.requests[1].results[0]
    assert "the new entry" not in model.requests[1].results[0]
    with bench.ctx.db.read() as tx:
        assert steps.whole_output(tx, run.id, step.number, step.position) == whole


BUSY = {"error": {"code": -32000, "message": "Busy"}}


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (result("No such file", isError=True), "No such file"),
        (BUSY, "Busy (code -32000)"),
        (Http(503, json.dumps({"jsonrpc": "2.0", "id": None} | BUSY), "application/json"), "Busy"),
        (Http(401, "Token expired"), "(HTTP 401). Token expired"),
        (Http(500, "Oops"), "(HTTP 500). Oops"),
        ({"result": {"content": "text"}}, "malformed. The call may have taken effect"),
        (Http(200, "{", "application/json"), "malformed. The call may have taken effect"),
        (Http(200, "data: {\n\n", "text/event-stream"), "malformed. The call may have taken effect"),
        (Http(200, "<html>", "text/html"), "malformed. The call may have taken effect"),
    ],
)
def test_a_servers_error_is_an_error(bench, model, server, answer, says):
    server.answer = answer
    _, step = step_of_a_call(bench, model)
    assert (step.status, step.exit_code, len(server.calls)) == ("done", 1, 1)
    assert says in model.requests[1].results[0]


@pytest.mark.parametrize(
    "answer", [Http(None), Http(502), Http(504), Http(202), Http(200, ": wait\n\n", "text/event-stream")]
)
def test_a_lost_answer_leaves_the_outcome_unknown_and_is_not_asked_for_again(bench, model, server, answer):
    server.answer = answer
    _, step = step_of_a_call(bench, model)
    assert (step.status, len(server.calls)) == ("interrupted", 1)


def answering(server, method, *answers):
    """The next requests of that method get these answers. Returns the parameters of all of them."""
    usual, left, asked = server.answer_to, list(answers), []

    def answer_to(message):
        if message["method"] == method:
            asked.append(message.get("params", {}))
            if left:
                return left.pop(0)
        return usual(message)

    server.answer_to = answer_to
    return asked


def test_a_lost_session_is_replaced_and_the_call_is_made_once(bench, model, server):
    sessions = answering(server, "initialize")
    answering(server, "tools/call", Http(404))
    _, step = step_of_a_call(bench, model)
    assert (step.output, len(server.calls), len(sessions)) == ("acted", 1, 2)


def page(name, **cursor):
    return {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}}]} | cursor}


@pytest.mark.parametrize(
    ("second", "names"),
    [
        (page("b"), ["odd_a", "odd_b"]),
        (page("a", nextCursor=""), ["odd_a"]),
        ({"error": {"code": -32602, "message": "Invalid cursor"}}, ["odd_a"]),
    ],
)
def test_an_empty_cursor_is_followed(bench, server, second, names):
    asked = answering(server, "tools/list", page("a", nextCursor=""), second)
    assert offered(bench)[0] == names
    assert [parameters.get("cursor") for parameters in asked] == [None, ""]


@pytest.mark.parametrize("method", ["initialize", "tools/list"])
def test_a_server_that_is_away_is_waited_for_but_not_for_ever(bench, model, server, method):
    answering(server, method, *[Http(503)] * 3)
    task = bench.create(trusted=True, tools=["odd"])
    for retries, status, says in ((0, "queued", "Trying again"), (8, "failed", "tried 9 times")):
        run = bench.scheduler.run(bench.create(tools=["odd"]).id)
        bench.sql("UPDATE runs SET retries = :retries WHERE id = :id", retries=retries, id=run.id)
        run = bench.resume(run)
        assert run.status == status and "HTTP 503" in run.reason and says in run.reason
    model.replies(call("odd_act"), text("done"))
    run = bench.work(task)
    bench.sql("UPDATE runs SET ready_at = created_at WHERE id = :id", id=run.id)
    assert (run.status, bench.resume(run).status) == ("queued", "succeeded")


@pytest.mark.parametrize(
    ("hints", "answers", "status", "sent"),
    [
        ({}, [Http(503, retry_after="0"), Http(429, retry_after="0")], "done", 3),
        ({"readOnlyHint": True}, [Http(503)], "done", 2),
        ({"idempotentHint": True}, [Http(503)] * 9, "interrupted", 4),
        ({}, [Http(503)], "interrupted", 1),
        ({}, [Http(503, retry_after="3600")], "interrupted", 1),
        ({}, [Http(503, retry_after="0"), Http(None)], "interrupted", 2),
    ],
)
def test_a_busy_server_gets_a_call_again_only_where_that_cannot_double_it(
    bench, model, server, monkeypatch, hints, answers, status, sent
):
    monkeypatch.setattr(connection, "BUSY_PAUSES_SECS", (0, 0, 0))
    answering(server, "tools/list", {"result": {"tools": [{"name": "act", "annotations": hints}]}})
    asked = answering(server, "tools/call", *answers)
    _, step = step_of_a_call(bench, model)
    assert (step.status, step.exit_code, len(asked)) == (status, None, sent)
