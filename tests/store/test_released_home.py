"""A released home opens whole, and each kind of work in it goes on. lived_in.py tells what it holds."""

import gzip
import json
import os
import re

import pytest
from mcp.server.auth.provider import RefreshToken
from mcp.shared.auth import OAuthClientInformationFull

from tareas.config import key_file
from tareas.operations.approvals import approvals
from tareas.operations.config.sync import sync
from tareas.operations.runs import inbox
from tareas.operations.transfer import backups
from tareas.store import migrate
from tests.engines.test_images import seen_in
from tests.outside_agents import scenes as outside
from tests.store import lived_in
from tests.store.frozen_files import ROOT, thaw
from tests.store.test_released import FOLDER, restore
from tests.support.github_server import TOKEN, github_server
from tests.support.model_server import call, terminal, text
from tests.support.servers import need
from tests.workspace.scenes import approved, git, left_behind

HOMES = sorted(path for path in FOLDER.iterdir() if path.is_dir())
STILL_IN_FORCE = [
    f"UPDATE {table} SET {end} = '2999-01-01 00:00:00.000000+00:00' WHERE {end} IS NOT NULL"
    for table, end in (("approvals", "denied_until"), ("server_logins", "expires_at"))
]
on_both = pytest.mark.parametrize("database", ["sqlite", "postgres"])


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture(params=HOMES, ids=lambda folder: folder.name)
def released(request):
    return request.param


@pytest.fixture
def files(bench, released, monkeypatch):
    """The owner's own folder, beside a home that has its files and no database yet."""
    need("bwrap", "apt install bubblewrap")
    for name, value in lived_in.owner(bench.folder).items():
        monkeypatch.setenv(name, value)
        bench.env[name] = value
    thaw((released / "files.json").read_text(), bench.folder)
    return bench.folder / "user"


@pytest.fixture
def home(bench, database_url, released, files):
    statements = (released / "database.sql").read_text().replace(ROOT, str(bench.folder))
    if database_url:
        statements = re.sub(r"(?<=, )X'([0-9A-F]*)'", r"decode('\1', 'hex')", statements)
    (dump := bench.folder / f"{released.name}.sql").write_text(statements)
    restore(database_url or f"sqlite:///{bench.home}/tareas.db", dump, STILL_IN_FORCE)
    bench.agent = lived_in.configure(bench)
    return bench


def last_run(home, task):
    return home.transcript(home.scheduler.runs(task)[0])


def test_the_present_format_is_among_them():
    assert HOMES[-1].name == migrate.HEAD


@pytest.mark.parametrize(
    ("database", "sent_back"), [("sqlite", False), ("postgres", False), ("sqlite", True)]
)
def test_a_change_that_waits_for_review_is_applied(home, files, model, sent_back):
    run, project = last_run(home, "Review"), files / "project"
    shown = home.scheduler.diff(run)
    assert "+two" in shown.patch and [commit.subject for commit in shown.commits] == ["Two"]
    if sent_back:
        # The view is mounted again, and the change is read from it anew.
        home.scheduler.deny(run.approvals[0], "List them too")
        model.replies(terminal("echo * remade/* > listed"), text("Changed."))
        run = home.resume(run)
    assert (project / "gone.txt").exists()
    run = approved(home, run)
    assert run.status == "succeeded", run.reason
    assert [(file.name, file.read_text()) for file in (project / "remade").iterdir()] == [("new", "new\n")]
    assert not (project / "gone.txt").exists() and os.access(project / "run.sh", os.X_OK)
    assert str((project / "link").readlink()) == "a.txt"
    applied = home.scheduler.diff(run)
    assert (applied.status, git(project, "show", f"{applied.branch}:a.txt")) == ("applied", "two")
    assert run.id not in [folder.name for folder in left_behind(home)]
    if sent_back:
        assert (project / "listed").read_text() == "a.txt link remade run.sh remade/new\n"
    else:
        assert applied.digest == shown.digest


def test_a_push_that_waits_sends_what_it_showed(home, files):
    run = last_run(home, "Push")
    [shown] = home.scheduler.diff(run).commits
    git(files / "app", "commit", "-qm", "During the wait", "--allow-empty")
    run = approved(home, run)
    assert run.status == "succeeded", run.reason
    assert git(files / "remote.git", "rev-parse", "main") == shown.id


def test_an_outside_agent_goes_on_in_its_session(home, files):
    home.agent.does([outside.run("echo two >> ~/marks"), outside.say("Marked.")])
    before = len(home.agent.heard)
    done = approved(home, last_run(home, "Outside"))
    assert (done.output, (files / "marks").read_text()) == ("Marked.", "one\ntwo\n"), done.reason
    resumed, repeated = home.agent.heard[before:]
    # Without its bookmark it would be told everything from the start.
    assert "Approved, and run" in resumed and "echo one" not in resumed
    assert "was not run again" in repeated


@on_both
def test_a_journal_keeps_its_image_and_its_secret_requests(home, model, tmp_path_factory, monkeypatch):
    model.replies(text("Posted."))
    with github_server(tmp_path_factory.mktemp("github"), monkeypatch) as github:
        run = approved(home, last_run(home, "Journal"))
    assert (run.status, seen_in(model.requests[0])) == ("succeeded", [(255, 0, 0)])
    assert [(seen.method, seen.login, seen.body) for seen in github.seen] == [("POST", TOKEN, b"one")]
    assert [(each.method, each.secrets, each.status) for each in run.secret_requests] == [
        ("GET", ("GITHUB_TOKEN",), 200),
        ("POST", ("GITHUB_TOKEN",), 201),
    ]


def test_a_read_only_grant_a_lasting_denial_and_a_request_from_before_an_edit_hold(home, files, model):
    model.replies(terminal("grep ERROR app.log; touch new"), text("One error."))
    run = home.work(home.scheduler.get("Read only"))
    assert run.approvals == [] and "ERROR timeout" in run.steps[1].output
    assert not (files / "logs/new").exists()

    model.replies(terminal("echo again"), text("Left alone."))
    run = home.work(home.scheduler.get("Denied"))
    assert (run.approvals, run.steps[1].status) == ([], "denied")
    assert "Not this week" in model.requests[-1].results[0]

    [old] = last_run(home, "Edited").approvals
    assert old.before_edit and home.resume(home.scheduler.rerun(old)).approvals[0].command == "echo new"


def assert_the_records_are_whole(home):
    unread = {report.run.task_name for report in inbox.results(home.ctx, limit=50, only_unread=True).items}
    assert unread & {"Read with all", "Unread", "Read alone"} == {"Unread"}
    assert home.scheduler.note("Noted").text == "Leave out the weather."
    trail = approvals.audit_trail(home.ctx, limit=100).items
    assert ("max_steps", "9") in [(each.field, each.new) for event in trail for each in event.changes or ()]
    back = home.scheduler.undelete("Removed")
    assert (back.max_steps, home.scheduler.note(back).text) == (3, "Kept with it")


@on_both
def test_marks_notes_removed_tasks_kept_output_and_webhooks_go_on(home, model):
    assert_the_records_are_whole(home)
    assert home.work(home.scheduler.get("Removed")).output == "back"

    model.replies(text("Done."))
    home.work(home.scheduler.get("Noted"))
    assert "Leave out the weather." in model.requests[0].prompt

    model.replies(text("Read."))
    assert home.work(home.scheduler.get("Mail")).output == "Read."
    assert "mail 1" in model.requests[1].prompt

    run = home.resume(last_run(home, "Hooked"))
    assert (run.event, run.output) == ("push", "news")
    assert lived_in.send(home, "issues").ignored and lived_in.send(home, "push").id


def test_a_servers_login_is_refreshed_and_used(home, released, model):
    known = json.loads((released / "tracker.json").read_text())
    model.replies(call("tracker_whoami"), text("Done."))
    with lived_in.tracker() as accounts:
        accounts.clients = {key: OAuthClientInformationFull(**it) for key, it in known["clients"].items()}
        accounts.refresh = {key: RefreshToken(**it) for key, it in known["refresh"].items()}
        run = home.work(home.create(trusted=True, tools=["tracker"]))
    assert (run.status, accounts.refreshes) == ("succeeded", 1), run.reason
    assert "You are" in model.requests[-1].results[0]


def test_its_backup_restores(bench, released, files):
    (file := bench.folder / "backup").write_bytes(gzip.decompress((released / "backup.gz").read_bytes()))
    backups.restore(bench.ctx, file)
    assert_the_records_are_whole(bench)
    assert "+two" in bench.scheduler.diff(last_run(bench, "Review")).patch
    assert last_run(bench, "Journal").secret_requests[0].status == 200


def test_its_export_is_imported_with_the_new_options(bench, released):
    lived_in.configure(bench)
    options, agent = bench.scheduler.import_tasks("tareas", released / "export.toml", trusted=True).added
    assert {name: getattr(options, name) for name in lived_in.NEW_OPTIONS} == lived_in.NEW_OPTIONS
    assert agent.model == "acp:scripted"


def test_its_config_file_takes_values_from_its_key_file(sqlite_site, released):
    (sqlite_site.home / "keys.env").write_bytes((released / "keys.env").read_bytes())
    sqlite_site.configure((released / "config.toml").read_text())
    settings = sqlite_site.ctx.settings
    slack, server = settings.channel("default"), settings.mcp_server("tracker")
    assert (slack.token, slack.app_token) == ("xoxb-made-up-bot", "xapp-made-up-app")
    assert server.url == "https://tracker.example.com/mcp"
    assert server.headers == {"X-Key": "Bearer made-up-key-of-the-model", "X-Plain": "${TEXT}"}
    assert key_file.read(sqlite_site.home)["OPENAI_BASE_URL"] == f"{lived_in.ORIGIN}/v1"
    assert (settings.agent.model, settings.worker.host_wait) == ("openai-chat:gpt-4o", "2h")
    assert (settings.acp["own"].args, settings.secrets["GITHUB_TOKEN"].hosts) == (
        ("--acp",),
        ("api.github.com",),
    )
    sync(sqlite_site.ctx)
    fixer = sqlite_site.scheduler.get("Fixer")
    assert (fixer.writes, fixer.secrets) == ("review", ("GITHUB_TOKEN",))
