"""Replies that read like a result and are none, and runs that did nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tareas.operations.runs import spending
from tareas_workers.engines.builtin.non_answers import is_call
from tests.support.model_server import call, error, terminal, text
from tests.support.servers import wait_for

JSON_CALL = '{"name": "terminal", "arguments": {"command": "df -h"}}'


@pytest.mark.parametrize(
    "said",
    [
        f"<tool_call>{JSON_CALL}</tool_call>",
        f"<tool_call>\n{JSON_CALL}\n</tool_call>\n<tool_call>\n{JSON_CALL}\n</tool_call>",
        f"<tool_call>{JSON_CALL[:30]}",
        f"I'll check the disks.\n<tool_call>{JSON_CALL}</tool_call>",
        f"{JSON_CALL}\n</tool_call>",
        JSON_CALL,
        f"```json\n{JSON_CALL}\n```",
        f"[TOOL_CALLS][{JSON_CALL}]",
        '<|python_tag|>{"name": "terminal", "parameters": {"command": "df"}}',
        '{"type": "function", "function": {"name": "files_read", "arguments": "{}"}}',
        "<function=terminal>\n<parameter=command>\ndf -h\n</parameter>\n</function>",
        '<function_calls><invoke name="terminal"></invoke></function_calls>',
        'terminal(command="df -h")',
        '{"command": "df -h"}',
        '{"outcome": "failed", "message": "no such file"}',
        f"Checking the disks now.\n<tool_call>{JSON_CALL}</tool_call>\nPlease wait.",
        '{"name": "files_read", "parameters": {"path": "x"}}',
        'files_read(path="x")',
        JSON_CALL[:-1],
        JSON_CALL.replace('"', "'"),
    ],
)
def test_a_call_written_as_text_is_known(said):
    assert is_call(said)


@pytest.mark.parametrize(
    "said",
    [
        f"The log holds this line: <tool_call>{JSON_CALL}</tool_call>",
        f"<tool_call>{JSON_CALL}</tool_call> is in the log (3 times)",
        f"Found:\n```\n{JSON_CALL}\n```\nIt was never run.",
        "I will note that `<tool_call>` is in the log.",
        '{"name": "backup", "arguments": ["--all"], "status": "ok"}',
        "finish (pending)\nAll else is done (3 of 4)",
        "terminal (tty1) is idle (3 days)",
        "{" * 100_000,
    ],
    ids=lambda said: said[:30],
)
def test_a_report_that_quotes_one_is_not(said):
    assert not is_call(said)


def test_a_call_written_as_text_is_corrected_once_and_never_run(bench, model, marker):
    written = text(
        f'<tool_call>{{"name": "terminal", "arguments": {{"command": "touch {marker}"}}}}</tool_call>'
    )
    task = bench.create(trusted=True)
    model.replies(written, written)
    run = bench.work(task)
    assert (run.status, run.output, len(model.requests), marker.exists()) == ("failed", None, 2, False)
    assert "the server is not parsing tool calls" in run.reason
    assert "nothing ran" in model.requests[1].remarks[0]

    model.replies(written, terminal("true"), text("Done."))
    assert bench.work(task).output == "Done."


def test_an_empty_reply_is_asked_for_once_more_also_across_an_approval(bench, model):
    model.replies(text(" "), terminal("echo 41"), text(""), text("It is 41."))
    run = bench.work(bench.create(model="anthropic:claude-test"))
    bench.scheduler.approve(run.approvals[0].id)
    run = bench.resume(run)
    assert (run.status, run.output, run.tokens) == ("succeeded", "It is 41.", 60)
    assert [step.number for step in run.steps if step.kind == "reply"] == [1, 2, 3, 4]

    model.replies(text(""), text(""))
    assert bench.work(bench.create(name="mute")).reason.startswith("The model gave an empty answer twice.")


@pytest.mark.parametrize("last", [text("Backup done."), call("finish", {"outcome": "nothing_to_report"})])
def test_a_run_whose_every_command_was_denied_fails(bench, model, last):
    model.replies(call("remember", {"note": "backed up"}), terminal("./backup"), last)
    run = bench.work(bench.create(verify="true"))
    bench.scheduler.deny(run.approvals[0].id)
    run = bench.resume(run)
    assert (run.status, run.quiet, bench.titles()[-1]) == ("failed", False, "task: failed")
    assert "Its last command was denied: ./backup" in run.reason
    assert bench.sql("SELECT note FROM scheduled_tasks") == [(None,)]


@pytest.mark.parametrize(
    "attempt",
    [terminal("echo «masked»"), call("terminal", "not json"), call("bash", {"command": "./backup"})],
)
def test_a_run_whose_every_command_was_refused_fails(bench, model, attempt):
    model.replies(attempt, text("Backup done."))
    run = bench.work(bench.create(trusted=True, precheck="true"))
    assert (run.status, run.output) == ("failed", "Backup done.")


def test_one_command_that_ran_lets_the_answer_stand_with_a_remark(bench, model):
    model.replies(terminal("echo «masked»", "ls absent"), text("It is gone."))
    run = bench.work(bench.create(trusted=True))
    assert run.status == "succeeded"
    assert run.reason == "Every command or call ended in an error. Refused and not run: 1 step."


@pytest.mark.parametrize(
    ("asked_outright", "status"),
    [
        (call("finish", {"outcome": "failed", "message": "No such file."}), "failed"),
        (call("finish", {"outcome": "done"}), "succeeded"),
        (error(401), "failed"),
        (text("Copied."), "failed"),
        (call("finish", {"outcome": "nothing_to_report"}), "failed"),
        (text("Failed: there is no such file."), "failed"),
    ],
)
def test_an_answer_after_nothing_but_errors_is_put_to_the_agent_again(bench, model, asked_outright, status):
    model.confirms = False
    model.replies(terminal("cp absent copy"), text("Copied."), asked_outright)
    run = bench.work(bench.create(trusted=True))
    assert (run.status, run.output, len(model.requests)) == (status, "Copied.", 3)


@pytest.mark.parametrize(
    ("command", "options"), [("grep a /dev/null", {}), ("ls absent", {"verify": "true"})]
)
def test_it_is_not_when_nothing_was_wrong_or_verify_decides(bench, model, command, options):
    model.replies(terminal(command), text("Not there."))
    assert (bench.work(bench.create(trusted=True, **options)).status, len(model.requests)) == ("succeeded", 2)
    assert model.confirmed == []


@pytest.mark.parametrize("last", [text("Backup done."), call("finish", {"outcome": "nothing_to_report"})])
@pytest.mark.parametrize(
    "tried",
    [
        terminal("exit 3"),
        call("terminal", {"command": "sleep 60", "timeout_secs": 0.1}),
        call("backup"),
        call("read_output", {"step": "ledger.db"}),
        text(JSON_CALL),
    ],
)
@pytest.mark.parametrize("database", ["sqlite"])
def test_so_is_one_after_anything_else_that_did_not_work(bench, model, tried, last):
    model.confirms = False
    model.replies(tried, last, call("finish", {"outcome": "failed"}))
    run = bench.work(bench.create(trusted=True))
    assert (run.status, run.quiet) == ("failed", False)


def test_a_reply_that_broke_off_is_counted_and_never_sent(bench, model):
    model.replies(text("The backup is", finish="error", tokens=(100, 4)), text("Whole."))
    run = bench.work(task := bench.create())
    assert (run.status, run.tokens, bench.notices()) == ("queued", 104, [])
    bench.sql("UPDATE runs SET ready_at = created_at")
    run = bench.resume(run)
    assert (run.output, run.tokens, spending.spend(bench.ctx, task.id).tokens) == ("Whole.", 134, 134)


def test_a_reply_that_arrives_after_a_cancellation_is_counted(bench, model):
    model.replies(text("Late.", tokens=(100, 4), hold=(release := threading.Event())))
    run = bench.scheduler.run((task := bench.create()).id)
    with ThreadPoolExecutor() as pool:
        working = pool.submit(bench.resume, run)
        wait_for(lambda: model.requests)
        bench.scheduler.cancel(run.id)
        release.set()
    run = working.result()
    assert (run.status, run.tokens, spending.spend(bench.ctx, task.id).tokens) == ("cancelled", 104, 104)
