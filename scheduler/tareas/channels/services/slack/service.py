"""Sending to Slack, and answering what arrives."""

import json
import logging
import queue
import threading
from collections.abc import Callable
from functools import partial
from typing import Self

from tareas.channels.chat.interface import Block, ChatError, ChatLocation, Inbox, Post, Service
from tareas.channels.services.slack.formatting import content
from tareas.channels.services.slack.payloads import Json, part_in, press_in, said_in, text_in
from tareas.channels.services.slack.sockets import POLL_SECONDS, Sockets, in_background
from tareas.channels.services.slack.web_api import WebApi, header_of, missing_scope, required

log = logging.getLogger(__name__)
Answer = Callable[[], object]

MOST_BLOCKS = 50
MOST_LABEL = 75
# Slack documents no total. Its users report msg_blocks_too_long from about 13,000 characters.
MOST_BLOCKS_JSON = 12_000
# Slack truncates a longer text.
MOST_TEXT = 40_000
MOST_WAITING_ANSWERS = 50


class Slack(Service):
    most_buttons = 25

    def __init__(self, api: WebApi, chat: str) -> None:
        self._api = api
        self._chat = chat

    def fits(self, post: Post) -> bool:
        fields = content(post)
        blocks = fields.get("blocks", [])
        buttons = [button for row in post.buttons for button in row]
        return (
            len(blocks) <= MOST_BLOCKS
            and len(json.dumps(blocks)) <= MOST_BLOCKS_JSON
            and len(fields["text"]) <= MOST_TEXT
            and len(buttons) <= self.most_buttons
            and all(len(button.label) <= MOST_LABEL for button in buttons)
        )

    def send(self, post: Post, to: ChatLocation | None = None) -> ChatLocation:
        to = to or ChatLocation(self._chat)
        thread = to.thread or to.message
        body = self._content(post) | {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
        if thread:
            body["thread_ts"] = thread
        reply = self._api.call("chat.postMessage", to.chat, body)
        ts = required(reply, "ts")
        return ChatLocation(reply.get("channel") or to.chat, ts, thread or ts)

    def send_file(self, name: str, data: bytes, to: ChatLocation | None = None) -> None:
        to = to or ChatLocation(self._chat)
        offer = self._api.call("files.getUploadURLExternal", body={"filename": name, "length": len(data)})
        self._api.upload(required(offer, "upload_url"), data)
        shared = {"files": json.dumps([{"id": required(offer, "file_id")}]), "channel_id": to.chat}
        self._api.call("files.completeUploadExternal", body=shared | {"thread_ts": to.thread or to.message})

    def edit(self, place: ChatLocation, post: Post) -> None:
        body = self._content(post) | {"ts": place.message}
        self._api.call("chat.update", place.chat, body, harmless="message_not_found")

    def check(self) -> None:
        self._check_bot()
        # Asking for a socket address tests the app token. It takes no events from a listener, as nothing
        # connects.
        self._api.socket_url()

    def listen(self, inbox: Inbox, stop: threading.Event) -> None:
        identity = in_background(self._check_bot)
        while not identity.done():
            if stop.wait(POLL_SECONDS / 5):
                return
        bot = identity.result()
        with _Answers() as answers, Sockets(self._api) as sockets:
            while not stop.is_set():
                for socket, envelope in sockets.receive(inbox.connected):
                    if stop.is_set():
                        return
                    answer = self._deliver(envelope, inbox, bot)
                    socket.acknowledge(envelope["envelope_id"])
                    if answer:
                        answers.add(answer)

    def _content(self, post: Post) -> Json:
        if not self.fits(post):
            raise ChatError("The message is too large for Slack. Shorten it.")
        return content(post)

    def _check_bot(self) -> str:
        """Returns the bot's user id."""
        reply = self._api.call("auth.test")
        if granted := header_of(reply, "x-oauth-scopes"):
            for scope in ("chat:write", "im:history"):
                if scope not in granted.replace(",", " ").split():
                    raise missing_scope(scope)
        # Unlike conversations.info, this shows membership with a scope that replies need anyway.
        self._api.call("conversations.history", self._chat, {"limit": 1})
        return required(reply, "user_id")

    def _deliver(self, envelope: Json, inbox: Inbox, bot: str) -> Answer | None:
        payload = part_in(envelope, "payload")
        if envelope.get("type") == "events_api":
            if (said := said_in(part_in(payload, "event"), bot)) and (post := inbox.said(said)):
                return partial(self.send, post, said.place)
        elif (press := press_in(payload)) and (line := inbox.pressed(press)):
            return partial(self._tell_presser, payload, line)
        return None

    def _tell_presser(self, payload: Json, line: str) -> None:
        body = self._content(Post("", (Block(line),))) | {"user": payload["user"]["id"]}
        message = part_in(payload, "message")
        # The first message of a thread also has a thread_ts, but its buttons are pressed in the channel.
        if message.get("thread_ts") not in (None, message.get("ts")):
            body["thread_ts"] = message["thread_ts"]
        self._api.call("chat.postEphemeral", text_in(part_in(payload, "channel"), "id") or self._chat, body)


class _Answers:
    """Sends from a thread of its own, so that a slow request never delays the next acknowledgement."""

    def __init__(self) -> None:
        self._waiting: queue.SimpleQueue[Answer | None] = queue.SimpleQueue()

    def __enter__(self) -> Self:
        threading.Thread(target=self._send_all, name="slack-answers", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.put(None)

    def add(self, answer: Answer) -> None:
        if self._waiting.qsize() < MOST_WAITING_ANSWERS:
            self._waiting.put(answer)

    def _send_all(self) -> None:
        last_fault = None
        while answer := self._waiting.get():
            try:
                answer()
                last_fault = None
            except ChatError as error:
                if str(error) != last_fault:
                    log.warning("An answer in Slack was lost. %s", error)
                last_fault = str(error)
