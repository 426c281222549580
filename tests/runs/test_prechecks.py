"""A precheck skips only on purpose: with status 1 and no error."""

import os
import socket
import sys
from unittest.mock import Mock

import pytest

from tareas.errors import UnavailableError
from tareas.importing import hermes
from tareas.store.runs import runs
from tests.runs.test_shell import anywhere, needs_sandbox, script

PYTHON = os.path.realpath(sys.executable)


@pytest.fixture
def down():
    """The address of a server that is down."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


@anywhere
def test_a_crash_or_an_outage_fails_and_says_how_to_skip(bench, down, sandbox):
    for precheck in [
        f"{PYTHON} -S -c 1/0",
        f"seq 200000 > f; curl -fsS file://$PWD/f | {PYTHON} -S -c 1/0",
        f"curl -fsS http://{down} | grep 'In stock'",
        f"curl -s http://{down} | tr a b | grep -q 'In stock'",
        "cat no-such-file | grep x",
        "cd no-such-folder && test -f x",
    ]:
        # A sandbox has a loopback of its own, and reaches the host's only through `hosts`.
        run = bench.work(script(bench, "Go", precheck=precheck, sandbox=sandbox, hosts=[down] * sandbox))
        assert (run.status, "To skip on purpose" in run.reason) == ("failed", True), precheck


@anywhere
def test_a_plain_no_skips(bench, sandbox):
    for precheck in [
        "exit 1",
        "test -f x",
        "echo a > f; grep -q x f",
        "echo Nothing new; exit 1",
        "echo a | grep b | grep c",
        "seq 200000 > f; ! curl -fsS file://$PWD/f | grep -q 1",
        "cat no-such-file 2>/dev/null",
    ]:
        assert bench.work(script(bench, "Go", precheck=precheck, sandbox=sandbox)).status == "skipped", (
            precheck
        )


def test_a_locale_that_the_host_lacks_is_no_error(bench, monkeypatch):
    monkeypatch.setenv("LC_ALL", "xx_XX.UTF-8")
    assert bench.work(script(bench, "Go", precheck="bash -c 'test -f x'")).status == "skipped"


@pytest.mark.parametrize(("body", "status"), [("exit 0", "skipped"), ("exit 1", "failed")])
def test_a_hermes_script_may_log_and_still_skip(bench, body, status):
    precheck = hermes._GATE.format(f"sh -c 'echo Checking >&2; {body}'")
    assert bench.work(script(bench, "Go", precheck=precheck)).status == status


@pytest.mark.parametrize(("precheck", "status"), [("test -f x", "skipped"), ("cat x", "failed")])
def test_a_run_that_is_handed_on_just_after_its_precheck_ends_the_same(bench, monkeypatch, precheck, status):
    run = bench.scheduler.run(script(bench, "Go", precheck=precheck))
    attempt = bench.claim(run)
    monkeypatch.setattr(attempt, "finish", Mock(side_effect=UnavailableError("The worker is gone.")))
    assert bench.carry_on(attempt).status == "running"
    with bench.ctx.db.write() as tx:
        runs.move(tx, runs.get(tx, run.id), "queued", ready_at=tx.now)
    ended = bench.resume(run)
    assert (ended.status, len(ended.steps)) == (status, 1)


def test_errors_follow_the_output_and_do_not_stop_a_precheck_that_says_go(bench):
    run = bench.work(script(bench, "Go", precheck="echo warning >&2; echo page"))
    assert (run.status, bench.transcript(run).steps[0].output) == ("succeeded", "page\nwarning\n")


@needs_sandbox
def test_the_proxys_answer_is_never_taken_for_the_page(bench, down):
    def status(prompt, precheck, hosts):
        return bench.work(script(bench, prompt, precheck=precheck, sandbox=True, hosts=[hosts])).status

    get = f"curl -s http://{down}"
    for hosts in (down, "127.0.0.2:1"):
        assert status("Go", get, hosts) == "failed"
        assert status("Go", f"{get} | grep 'In stock'", hosts) == "failed"
        assert status(f"$ {get} > page", None, hosts) == "failed"
    # A watchdog goes on when the site is down, and not when it may not look.
    assert status("Go", f"! {get}", down) == "succeeded"
    assert status("Go", f"! {get}", "127.0.0.2:1") == "failed"


@pytest.mark.parametrize("grep", ["grep", "grep -q"])
def test_what_comes_back_is_reported_again(bench, marker, grep):
    task = script(bench, "Buy", precheck=f"{grep} 'In stock' {marker}", only_if_changed=True)
    statuses = []
    for page in ("In stock", "In stock", "Sold out", "Sold out", "In stock", "In stock"):
        marker.write_text(page)
        statuses.append(bench.work(task).status)
    assert statuses == ["succeeded", "skipped", "skipped", "skipped", "succeeded", "skipped"]
    marker.unlink()
    assert bench.work(task).status == "failed"
    marker.write_text("In stock")
    assert bench.work(task).status == "skipped"
    assert len(bench.sql("SELECT 1 FROM snapshots")) == 1
