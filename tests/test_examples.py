"""Each example does what its comments say, as it is shipped."""

import functools
import re
import tarfile
import threading
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tareas.operations.config.sync import sync
from tests.support.model_server import call, terminal, text
from tests.support.servers import need, wait_for

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def install(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))

    def install(name):
        bench.configure(bench.config_path.read_text() + (EXAMPLES / f"{name}.toml").read_text())
        assert sync(bench.ctx).warnings == []
        return bench.scheduler.list()[0]

    return install


@pytest.fixture
def page(tmp_path, monkeypatch):
    """A file that is served over HTTP while it exists."""
    need("curl", "apt install curl")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        for name in ("HEALTH_URL", "WATCHED_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}/page")
        yield tmp_path / "page"
        server.shutdown()


def approved_always(bench, run):
    bench.scheduler.approve(run.approvals[0].id, always=True)
    return bench.resume(run)


def test_the_starting_config(bench):
    bench.configure((EXAMPLES / "config.toml").read_text())
    assert sync(bench.ctx).added == ["Morning check-in", "Backup reminder"]


def test_morning_brief(bench, install, model, tmp_path):
    need("bwrap", "apt install bubblewrap")
    task = install("morning-brief")
    (tmp_path / "todo.txt").write_text("Renew the lease")
    (tmp_path / "diary.txt").write_text("Private")
    commands = iter(["cat ~/todo.txt", 'date; for f in ~/*.txt; do sed -n 1p "$f"; done'])
    model.respond_with(lambda r: text(r.results[0].splitlines()[-1]) if r.turn else terminal(next(commands)))
    first = bench.work(task)
    bench.scheduler.approve(first.approvals[0].id, read_only=True)
    assert bench.resume(first).status == "succeeded"
    assert bench.resume(*bench.fire(task.next_run_at)).status == "succeeded"
    assert bench.notices()[-1] == ("Morning brief", "Renew the lease")
    assert "Private" not in model.requests[-1].results[0]


def test_server_watchdog(bench, install, model, page):
    task = install("server-watchdog")
    page.touch()
    assert approved_always(bench, bench.work(task)).status == "skipped"
    assert model.requests == []

    page.unlink()
    model.respond_with(lambda _: call("finish", {"outcome": "failed", "message": "The page is gone."}))
    assert [bench.work(task).status for _ in range(2)] == ["failed", "failed"]
    assert "404" in model.requests[0].prompt
    page.touch()
    bench.work(task)
    assert [title.partition(": ")[2] for title in bench.titles()] == [
        "approval needed",
        "failed",
        "recovered",
    ]


def test_nightly_backup(bench, install, tmp_path):
    task = install("nightly-backup")
    assert bench.work(task).status == "failed"
    assert not [*tmp_path.glob("backups/*.tar.gz")]

    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/idea").write_text("Keep me")
    run = bench.work(task)
    assert (run.status, run.steps[-1].kind) == ("succeeded", "verify")
    [first] = tmp_path.glob("backups/*.tar.gz")
    assert first.stat().st_mode & 0o077 == 0

    (tmp_path / "notes/idea").write_text("")
    wait_for(lambda: time.time() > first.stat().st_ctime + 1, what="the next second")
    assert bench.work(task).status == "succeeded"
    assert len([*tmp_path.glob("backups/*.tar.gz")]) == 2
    with tarfile.open(first) as archive:
        assert archive.extractfile("notes/idea").read() == b"Keep me"
    assert bench.titles() == ["Nightly backup: failed", "Nightly backup: recovered"]


def test_change_watcher(bench, install, model, page):
    def watch(request):
        return text(" ".join(re.findall(r"(?m)^\+(.*)", request.prompt)) or "First look")

    task = install("change-watcher")
    model.respond_with(watch)
    page.write_text("A\nB\n")
    approved_always(bench, bench.work(task))
    assert (bench.work(task).status, len(model.requests)) == ("skipped", 1)
    page.write_text("A\nB\nC\n")
    bench.work(task)
    assert [body.splitlines()[-1] for _, body in bench.notices()[1:]] == ["First look", "C"]
    page.unlink()
    assert bench.work(task).status == "failed"


def test_reminder(bench, install):
    task = install("reminder")
    bench.resume(*bench.fire(task.next_run_at))
    assert bench.notices() == [("Reminder", "Send the invoices.")]
