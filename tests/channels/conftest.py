"""A bench with a two-way channel. Beat's listener and sender, and the real clients, run in this process."""

import threading
import time
from contextlib import ExitStack

import pytest

from tareas.operations.people import people
from tareas_beat.delivery.chat_listeners import ChatListeners
from tareas_beat.delivery.chat_services import ChatServices
from tareas_beat.delivery.delivery_sender import DeliverySender
from tests.support.ntfy_server import NtfyServer
from tests.support.servers import wait_for
from tests.support.slack_server import SlackServer
from tests.support.telegram_server import TelegramServer

IDS = {
    "telegram": {"admin": 11, "approver": 12, "viewer": 13, "stranger": 14},
    "slack": {role: f"U0000000{n}" for n, role in enumerate(["admin", "approver", "viewer", "stranger"])},
    "ntfy": dict.fromkeys(["admin", "approver"]),
}


class Chat:
    def __init__(self, bench, kind, server):
        self.bench, self.kind, self.server, self.ids = bench, kind, server, IDS[kind]
        self._services = ChatServices()
        self._listeners = ChatListeners(bench.ctx, self._services)
        self.sender = DeliverySender(bench.ctx, self._services)

    def listen(self):
        self._listeners.follow()
        wait_for(lambda: self.bench.sql("SELECT 1 FROM listeners WHERE connected"), what="the listener")

    def stop(self):
        self._listeners.close()
        self.sender.close()

    def sent(self):
        """The bot's messages, once nothing more is due."""

        def done():
            self.sender.dispatch()
            return not self.bench.sql("SELECT 1 FROM deliveries WHERE not_before IS NOT NULL")

        wait_for(done, what="the deliveries")
        return list(self.server.messages)

    def press(self, message, label, role="approver", data=None):
        """Returns what the person is told."""
        before = len(self.server.toasts)
        self.server.press(message, label, self.ids[role], data=data)
        return wait_for(lambda: self.server.toasts[before:], what="the answer to a press")[0]

    def say(self, text, role="admin", **where):
        return self.server.say(text, self.ids[role], **where)

    def told(self, text, role, **where):
        before = len(self.server.messages)
        self.say(text, role, **where)
        return wait_for(lambda: self.server.messages[before:], what="an answer")[0].text

    def queued(self):
        return wait_for(
            lambda: [r for r in self.bench.scheduler.runs() if r.status == "queued"], what="a run"
        )[0]


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture(params=["telegram", "slack"])
def kind(request):
    return request.param


@pytest.fixture
def chat(bench, kind, tmp_path):
    servers = {
        "telegram": TelegramServer,
        "slack": SlackServer,
        "ntfy": lambda: NtfyServer(tmp_path / "ntfy", attachments=True),
    }
    with ExitStack() as stack:
        server = stack.enter_context(servers[kind]())
        bench.configure(f'[scheduler]\ntimezone = "Europe/Madrid"\n{server.table("default")}')
        for role in ("admin", "approver", "viewer") if kind != "ntfy" else ():
            people.add(bench.ctx, f"The {role}", role, **{kind: str(IDS[kind][role])})
        made = Chat(bench, kind, server)
        stack.callback(made.stop)
        made.listen()
        yield made


@pytest.fixture
def pauses(monkeypatch):
    """Notes this thread's sleeps in place of taking them. Shared servers have threads that sleep too."""
    noted, sleep, ours = [], time.sleep, threading.current_thread()
    monkeypatch.setattr(
        time, "sleep", lambda secs: (noted.append if threading.current_thread() is ours else sleep)(secs)
    )
    return noted
