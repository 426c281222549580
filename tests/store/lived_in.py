"""A home with each kind of data that 0.2.0 added, which dump_present.py freezes."""

import json
import re
import socket
from contextlib import contextmanager
from unittest import mock

import pytest
from PIL import Image

from tareas.operations.logins import signing_in
from tareas.operations.runs import inbox
from tareas.operations.webhooks import receiving
from tareas.operations.webhooks.incoming import Incoming
from tests.outside_agents import scenes as outside
from tests.support.github_server import github_server
from tests.support.model_server import call, terminal, text
from tests.support.site import now
from tests.support.slack_server import SlackServer
from tests.tools.oauth_server import oauth_server
from tests.tools.test_mcp_logins import browser
from tests.workspace import scenes as folders

KEPT = ("home/host-id", "home/runs", "home/work", "home/agents", "user")
# Stands in a frozen file for a server whose port came from the system.
ORIGIN = "http://127.0.0.1:9"
MODEL = "openai-chat:gpt-4o"
WEBHOOK_SECRET = "made-up-secret-of-the-sender"
CHANGES = (
    "echo two > a.txt && git commit -qm Two a.txt && rm gone.txt && chmod +x run.sh && ln -s a.txt link"
    " && rm -r remade && mkdir remade && echo new > remade/new"
)
SERVERS = f"""
[secrets.GITHUB_TOKEN]
hosts = ["api.github.com"]

[mcp.tracker]
url = "{ORIGIN}/mcp"
"""
NEW_OPTIONS = {
    "effort": "high",
    "writes": "review",
    "secrets": ("GITHUB_TOKEN",),
    "requests": ("GET api.github.com/a",),
    "hosts": ("api.github.com",),
    "max_disk": "5GB",
    "skills": ("~/skills/notes",),
    "tools": ("edit", "search"),
}
# What a person adds to the file that `init` wrote.
ADDED = """
[secrets.GITHUB_TOKEN]
hosts = ["api.github.com"]

[mcp.tracker]
url = "${TRACKER:-https://tracker.example.com}/mcp"
headers = { X-Key = "Bearer ${OPENAI_API_KEY}", X-Plain = "$${TEXT}" }

[acp.own]
command = "own-agent"
args = ["--acp"]

[worker]
host_wait = "2h"

[[scheduler.tasks]]
name = "Fixer"
schedule = "manual"
prompt = "Fix it"
writes = "review"
secrets = ["GITHUB_TOKEN"]
hosts = ["api.github.com"]
"""


def owner(folder):
    """Tasks name their folders from `~`, so that their grants hold wherever the home is opened."""
    return {"HOME": f"{folder}/user", "LOGNAME": "owner", "USER": "owner"}


def configure(bench):
    """The outside agent's table has paths of this checkout, so it is never frozen."""
    agent = outside.Scripted(bench)
    bench.configure(bench.config_path.read_text() + SERVERS)
    return agent


@contextmanager
def tracker():
    """A login belongs to its server's URL, so in this process ORIGIN leads to the server."""
    connect = socket.socket.connect
    with oauth_server(origin=ORIGIN) as accounts:
        moved = {("127.0.0.1", 9): ("127.0.0.1", accounts.port)}
        with mock.patch.object(socket.socket, "connect", lambda own, to: connect(own, moved.get(to, to))):
            yield accounts


def send(bench, event):
    headers = {"x-gitlab-token": WEBHOOK_SECRET, "x-github-event": event}
    return receiving.receive(bench.ctx, bench.scheduler.get("Hooked").id, Incoming(headers, b"news"))


def fill(bench, model):
    """Returns the files that are not the home's own."""
    user, agent = bench.folder / "user", configure(bench)
    folders.fill(user, {"logs/app.log": "ERROR timeout\n", "mail": "mail 1\n"})
    _reading(bench)
    _review(bench, model, user / "project")
    _push(bench, user / "app")
    _journal(bench, model, user / "logs")
    _decisions(bench, model)
    _tasks(bench, model)
    agent.does([outside.run("echo one >> ~/marks"), outside.run("echo two >> ~/marks")])
    agent.work(name="Outside", schedule="manual", trusted=True, always_ask=["echo two"])
    with tracker() as accounts:
        signing_in.sign_in(bench.ctx, "tracker", browser)
    known = {"clients": accounts.clients, "refresh": accounts.refresh}
    _create(bench, "Options", model="anthropic:claude-haiku-4-5", **NEW_OPTIONS)
    return {
        "tracker.json": json.dumps(known, default=lambda it: it.model_dump(mode="json")) + "\n",
        "export.toml": bench.scheduler.export_tasks("Options", "Outside").toml,
    }


def _create(bench, name, prompt="Do it", **options):
    return bench.create(prompt, name=name, **{"schedule": "manual", "model": MODEL} | options)


def _reading(bench):
    def result(words):
        return bench.work(_create(bench, words, words, model="script"))

    result("Read with all")
    inbox.mark_all_read(bench.ctx, now())
    result("Unread")
    inbox.read_conversation(bench.ctx, result("Read alone").id)


def _repository(project, *names):
    folders.fill(project, dict.fromkeys(names, "one\n"))
    folders.git(project, "init", "-qb", "main", "--template=")
    folders.git(project, "config", "user.name", "Owner")
    folders.git(project, "config", "user.email", "owner@example.com")
    folders.git(project, "add", "-A")
    folders.git(project, "commit", "-qm", "Begin")


def _review(bench, model, project):
    _repository(project, "a.txt", "gone.txt", "run.sh", "remade/old")
    model.replies(terminal(CHANGES), text("Changed."))
    bench.work(_create(bench, "Review", workdir="~/project", writes="review", trusted=True))


def _push(bench, app):
    _repository(app, "a.txt")
    folders.git(app.parent, "init", "-q", "--bare", "--template=", "remote.git")
    folders.git(app, "remote", "add", "origin", app.with_name("remote.git"))
    options = {"model": "script", "trusted": True, "sandbox": True, "outside_sandbox": ["git push *"]}
    bench.work(_create(bench, "Push", "$ git push origin main", workdir="~/app", **options))


def _journal(bench, model, folder):
    Image.new("RGB", (8, 8), "red").save(folder / "chart.png")
    request = {"url": "https://api.github.com/a", "headers": {"Authorization": "Bearer $GITHUB_TOKEN"}}
    post = request | {"method": "POST", "body": "one"}
    model.replies(call("read_file", {"path": "chart.png"}), call("fetch", request), call("fetch", post))
    options = {"sandbox": True, "trusted": True, "secrets": ["GITHUB_TOKEN"], "hosts": ["api.github.com"]}
    (bench.folder / "github").mkdir()
    with pytest.MonkeyPatch.context() as patch, github_server(bench.folder / "github", patch):
        bench.work(_create(bench, "Journal", workdir="~/logs", tools=["edit", "fetch"], **options))


def _decisions(bench, model):
    model.replies(terminal("cat app.log"), text("One error."))
    run = bench.work(_create(bench, "Read only", workdir="~/logs"))
    bench.scheduler.approve(run.approvals[0], read_only=True)
    bench.resume(run)
    model.replies(terminal("echo again"), text("Left alone."))
    run = bench.work(_create(bench, "Denied"))
    bench.scheduler.deny(run.approvals[0], "Not this week", lasting="7d")
    bench.resume(run)
    bench.work(edited := _create(bench, "Edited", "$ echo old", model="script"))
    bench.scheduler.edit(edited, prompt="$ echo new")


def _tasks(bench, model):
    script = {"model": "script", "trusted": True}
    model.replies(text("Read."))
    mail = _create(bench, "Mail", precheck="grep . ~/mail && : > ~/mail", trusted=True)
    bench.resume(bench.scheduler.trial(mail))
    removed = _create(bench, "Removed", "$ echo back", model="script", allow=["echo back"], max_steps=3)
    bench.scheduler.set_note(removed, "Kept with it")
    bench.scheduler.delete(removed)
    noted = _create(bench, "Noted")
    bench.scheduler.set_note(noted, "Leave out the weather.")
    bench.scheduler.edit(noted, max_steps=9)
    hooked = _create(bench, "Hooked", '$ cat "$TAREAS_INPUT_FILE"', overlap="allow", **script)
    bench.scheduler.webhook(hooked, secret=WEBHOOK_SECRET, events=["push"], trust_input=True)
    send(bench, "push")


def initialise(bench, model):
    """Returns the files that the real `tareas init` wrote."""
    bench.config_path.unlink()
    model.replies(text("Hello."))
    with SlackServer() as slack:
        slack.token, slack.app_token = "xoxb-made-up-bot", "xapp-made-up-app"
        keys = {"SLACK_BOT_TOKEN": slack.token, "SLACK_APP_TOKEN": slack.app_token}
        keys |= model.env | {"OPENAI_API_KEY": "made-up-key-of-the-model"}
        flags = f"--channel slack --channel-url {slack.api_url} --chat {slack.chat} --user-id U012AB"
        done = bench.cli("init", "--model", MODEL, *flags.split(), env=keys)
    assert done.returncode == 0, done.stderr
    files = {"config.toml": bench.config_path.read_text() + ADDED}
    files["keys.env"] = (bench.home / "keys.env").read_text()
    return {name: re.sub(r"http://127\.0\.0\.1:\d+", ORIGIN, content) for name, content in files.items()}
