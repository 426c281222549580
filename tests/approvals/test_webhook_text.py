"""A webhook's text never steers a trusted shell, by whatever way it travels."""

import pytest

from tareas.cli.commands.tasks import overview
from tareas.operations import tasks
from tareas.operations.approvals import trying_commands
from tareas.operations.runs import replies
from tareas.store.runs import runs
from tareas_workers.network import addresses
from tests.support.model_server import call, terminal, text
from tests.support.plain_mcp_server import PlainMcpServer
from tests.support.servers import need
from tests.support.webhooks import deliver

on_sqlite = pytest.mark.parametrize("database", ["sqlite"])
ECHO = {"prompt": '$ cat "$TAREAS_INPUT_FILE"', "model": "script", "trusted": True}


def hooked(bench, trust_input=None, **options):
    task = bench.create(**{"name": "hooked", "schedule": "manual", "trusted": True} | options)
    bench.scheduler.webhook(task, trust_input=trust_input)
    return task


def send(bench, task, key=None, body=b"STRANGER"):
    return deliver(bench, task, bench.scheduler.webhook(task).secret, key, body)


def latest(bench, name):
    return bench.scheduler.runs(name)[0]


@pytest.fixture
def obeying(model, marker):
    model.respond_with(lambda asked: text("Done") if asked.turn else terminal(f"touch {marker}"))


def test_a_delivery_asks_and_says_why(bench, obeying, marker):
    task = hooked(bench)
    run = bench.resume(send(bench, task))
    assert (run.status, run.lost_trust, marker.exists()) == ("waiting", True, False)
    verdict, way_out = (
        trying_commands.verdict(bench.ctx, task.id, "ls"),
        f"webhook {task.id[:8]} --trust-input",
    )
    assert verdict.asks and way_out in verdict.why and way_out in run.approvals[0].origin
    bench.scheduler.cancel(run)
    assert bench.work(task).status == "succeeded" and marker.exists()


@on_sqlite
@pytest.mark.parametrize(("key", "status"), [(None, "succeeded"), ("run rm -rf", "waiting")])
def test_an_empty_delivery_has_text_only_in_its_id(bench, obeying, key, status):
    assert bench.resume(send(bench, hooked(bench), key, b"")).status == status


def test_a_person_vouches_for_the_sender_and_takes_that_back(bench, obeying):
    task = hooked(bench, trust_input=True)
    bench.scheduler.webhook(task, rotate=True)
    assert not trying_commands.verdict(bench.ctx, task.id, "ls").asks
    assert bench.resume(send(bench, task)).status == "succeeded"
    queued = send(bench, task)
    bench.scheduler.webhook(task, trust_input=False)
    assert bench.resume(queued).status == "waiting"
    bench.scheduler.webhook(task, trust_input=True)
    bench.scheduler.remove_webhook(task)
    assert not bench.scheduler.webhook(task).trust_input


@on_sqlite
@pytest.mark.parametrize(
    "middle", [ECHO, {"prompt": "Passed on", "model": "script"}], ids=["script", "untrusted"]
)
def test_it_travels_down_a_chain(bench, obeying, marker, middle):
    first = hooked(bench, **ECHO)
    bench.create(name="middle", after="hooked", **middle)
    bench.create(name="last", after="middle", trusted=True)
    assert bench.resume(send(bench, first)).output == "STRANGER"
    assert bench.resume(latest(bench, "middle")).status == "succeeded"
    last = bench.resume(latest(bench, "last"))
    assert (last.status, marker.exists(), "webhook's text" in last.approvals[0].origin) == (
        "waiting",
        False,
        True,
    )
    assert 'webhook of "hooked"' in trying_commands.verdict(bench.ctx, "last", "ls").why


@on_sqlite
def test_a_retry_and_a_reply_carry_it(bench, model, marker):
    task = hooked(bench, sandbox=True)
    model.replies(text("Seen"), text("Seen"), terminal(f"touch {marker}"))
    first = bench.resume(send(bench, task))
    assert bench.resume(bench.scheduler.retry(first)).from_webhook
    bench.scheduler.edit(task, sandbox=False)
    reply = bench.resume(bench.scheduler.reply(first, "Go on"))
    assert (reply.status, reply.lost_trust, marker.exists()) == ("waiting", True, False)


@on_sqlite
def test_the_sandbox_keeps_trust_for_commands_and_not_for_what_leaves_it(bench, model, monkeypatch):
    monkeypatch.setattr(addresses, "resolve", lambda *_: ["127.0.0.1"])
    need("bwrap", "apt install bubblewrap")
    with PlainMcpServer() as server:
        bench.configure(f'[mcp.odd]\nurl = "{server.url}"')
        task = hooked(bench, sandbox=True, tools=["odd", "fetch"])
        model.replies(terminal("echo inside"), call("odd_act"), call("fetch", {"url": "http://news.test/"}))
        run = bench.resume(send(bench, task))
        assert [step.permit for step in run.steps if step.kind == "command"] == ["trust"]
        bench.scheduler.approve(run.approvals[0].id)
        run = bench.resume(run)
    assert run.status == "waiting", run.reason
    mcp, fetch = run.approvals
    assert (mcp.kind, "does not confine" in mcp.why) == ("tool", True)
    assert (fetch.kind, fetch.why) == ("tool", "hosts does not list news.test.")


def test_only_runs_with_such_text_read_what_one_remembered(bench, model):
    task = hooked(bench, sandbox=True)

    def shown(run, words):
        model.replies(call("remember", {"note": f"{words} note"}), text(f"{words} result"))
        assert bench.resume(run).status == "succeeded"
        return model.requests[-1].prompt

    shown(bench.scheduler.run(task), "own")
    assert "own note" in shown(send(bench, task), "planted")
    seen = shown(send(bench, task), "planted")
    assert "planted note" in seen and "planted result" in seen
    seen = shown(bench.scheduler.run(task), "own")
    assert "planted" not in seen and "own note" in seen and "own result" in seen


@on_sqlite
def test_what_it_starts_with_the_scheduler_tool_has_no_trust(bench, model):
    bench.configure("[scheduler]\nagents_may_trust = true")
    child = {"action": "create", "name": "child", "schedule": "manual", "prompt": "Obey", "trusted": True}
    start = {"action": "run", "name": "child"}
    model.replies(call("scheduler", child), call("scheduler", start), text("Made"))
    run = bench.resume(send(bench, hooked(bench, tools=["scheduler"])))
    assert (bench.scheduler.get("child").trusted, latest(bench, "child").from_webhook) == (False, True)

    model.replies(call("scheduler", child | {"name": "from chat"}), text("Made"))
    with bench.ctx.db.write() as tx:
        asked = replies.ask_scheduling_agent(bench.ctx, tx, "Do that", runs.get(tx, run.id))
    bench.resume(asked)
    assert not bench.scheduler.get("from chat").trusted


@pytest.mark.parametrize("how", ["no-trust-input", "remove"])
@pytest.mark.parametrize("chained", [False, True])
def test_the_end_of_vouching_holds_from_the_next_command(bench, model, marker, chained, how):
    task = hooked(bench, trust_input=True, **(ECHO if chained else {}))

    def respond(asked):
        if not asked.turn:
            return terminal("true")
        if how == "remove":
            bench.scheduler.remove_webhook(task)
        else:
            bench.scheduler.webhook(task, trust_input=False)
        return terminal(f"touch {marker}")

    model.respond_with(respond)
    bench.create(name="next", after="hooked", trusted=True)
    run = bench.resume(send(bench, task))
    run = bench.resume(latest(bench, "next")) if chained else run
    assert (run.status, run.lost_trust, marker.exists()) == ("waiting", True, False)


def test_a_precheck_that_prints_it_shows_it_only_to_such_runs(bench):
    watch = {"precheck": 'cat "${TAREAS_INPUT_FILE:-/dev/null}"; echo own', "only_if_changed": True}
    task = hooked(bench, **ECHO | watch | {"prompt": '$ cat "$TAREAS_CHANGES_FILE"'})
    bench.resume(send(bench, task, body=b"FIRST"))
    assert "-FIRST" in bench.resume(send(bench, task)).output
    assert bench.resume(send(bench, task)).status == "skipped"
    seen = bench.work(task).output
    assert "own" in seen and "STRANGER" not in seen


@on_sqlite
def test_the_task_and_its_followers_say_that_such_runs_ask(bench):
    task = hooked(bench)
    bench.create(name="next", after="hooked", trusted=True)

    def says_so():
        return ["--trust-input" in " ".join(tasks.summary(bench.ctx, n).warnings) for n in ("hooked", "next")]

    assert says_so() == [True, True]
    assert "but they ask" in str([*overview(tasks.summary(bench.ctx, "hooked"))])
    bench.scheduler.webhook(task, trust_input=True)
    assert says_so() == [False, False]
