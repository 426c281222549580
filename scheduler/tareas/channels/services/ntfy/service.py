"""Requests to an ntfy server, with its refusals in plain words."""

import logging
import queue
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from tareas.channels.chat.interface import ChatError, ChatLocation, Inbox, Post, Press, RefusedError, Service
from tareas.channels.chat.pacing import Pacer
from tareas.channels.content import ntfy_limits
from tareas.channels.content.blocks import plain
from tareas.channels.services.ntfy.encoding import as_json, header_text, object_in, push_size, valid_text
from tareas.channels.services.ntfy.stream import Pressed, Stream, event_in
from tareas.channels.services.ntfy.table import NtfyTable
from tareas.channels.services.ntfy.topics import UNLOGGED_TOPICS, names_no_topic
from tareas.text.ntfy_topics import RANDOM_TOPIC, guessable

if TYPE_CHECKING:
    import httpx2

# At 4,096 bytes the server makes an attachment of a message.
MOST_MESSAGE_BYTES = 4095
MOST_TITLE_BYTES = 1024
MOST_REQUEST_BYTES = 8191
MOST_PUSH_BYTES = 4000
# The server sends a keepalive every 45 s unless it is told otherwise.
LONGEST_SILENCE = 100.0

_TIMEOUT = 10.0
_UPLOAD_TIMEOUT = 100.0
_LOW_PRIORITY = 2
_DAILY_QUOTA_CODE = 42908
_MESSAGE_ID = re.compile(r"[A-Za-z0-9]{12}")
_OUTAGE = "The ntfy server does not answer. Check api_url, the network, and that the server is running."
_NOT_NTFY = "What answers at api_url is not ntfy. Give the server's own address, without a topic."
_NO_PUBLISHING = (
    "ntfy does not allow publishing to the topic. Set token to that of a user who may write to it."
)
_NO_READING = "ntfy does not allow reading the reply topic. Set token to that of a user who may read it."
_NO_PRESSING = (
    "Buttons hold no token, and ntfy does not allow writing to the reply topic without one. "
    "On the server, run `ntfy access everyone REPLY_TOPIC write-only`."
)


class Ntfy(Service):
    has_senders = False
    # A server deletes them after three hours by default.
    keeps_files = False
    most_buttons = 3

    def __init__(self, table: NtfyTable) -> None:
        import httpx2

        self._table, token = table, table.access_token()
        self._login = {"Authorization": f"Bearer {token}"} if token else {}
        self._pacer = Pacer()
        self._topic_is_protected = not (token and guessable(table.topic))
        UNLOGGED_TOPICS.update((table.topic, table.replies))
        logging.getLogger("httpx2").addFilter(names_no_topic)
        try:
            self._http = httpx2.Client(timeout=_TIMEOUT)
        except (ValueError, OSError, httpx2.InvalidURL):
            raise ChatError(
                "ntfy cannot be reached with these settings. Check the *_PROXY and SSL_CERT_* variables."
            ) from None

    def fits(self, post: Post) -> bool:
        # Measure it as an edit, which is larger than a new message, so that whatever is sent can be edited
        # later.
        fields = self._fields(post, replaces="x" * 12)
        return (
            len(fields["actions"]) <= self.most_buttons
            and len(fields["message"].encode()) <= MOST_MESSAGE_BYTES
            and len(fields["title"].encode()) <= MOST_TITLE_BYTES
            and len(as_json(fields).encode()) <= MOST_REQUEST_BYTES
            # The public server cuts the text of a longer push and keeps its buttons.
            and not (fields["actions"] and self._table.is_public and push_size(fields) > MOST_PUSH_BYTES)
        )

    def spare_messages(self) -> int | None:
        # A proxy may pass only the topics' paths. If the server is down, sending will say so.
        with suppress(ChatError):
            account = self._call("GET", f"{self._table.api_url}/v1/account", "", headers=self._login)
            return ntfy_limits.spare_messages(account)
        return None

    def send(self, post: Post, to: ChatLocation | None = None) -> ChatLocation:
        return ChatLocation(self._table.own_chat, self._publish(post))

    def send_file(self, name: str, data: bytes, to: ChatLocation | None = None) -> None:
        url, named = f"{self._table.api_url}/{self._table.topic}", {"filename": header_text(name)}
        options = {"params": named | {"priority": _LOW_PRIORITY}, "timeout": _UPLOAD_TIMEOUT}
        self._call("PUT", url, _NO_PUBLISHING, headers=self._login, content=data, **options)

    def edit(self, place: ChatLocation, post: Post) -> None:
        # A server without sequence ids ignores the field, and the edit arrives as a quiet second message.
        if place.message and place.chat == self._table.own_chat:
            self._publish(post, replaces=place.message)

    def listen(self, inbox: Inbox, stop: threading.Event) -> None:
        # For an id that has left its cache, the server sends all that it has.
        cursor = inbox.cursor() or ""
        stream = Stream()
        since = cursor if _MESSAGE_ID.fullmatch(cursor) else "all"
        # Neither connecting nor reading can wait on `stop`, so another thread does both.
        threading.Thread(target=self._read, args=(since, stream), name="ntfy-stream", daemon=True).start()
        try:
            while not stop.is_set():
                try:
                    event = stream.events.get(timeout=0.1)
                except queue.Empty:
                    continue
                if isinstance(event, Exception):
                    raise event
                if isinstance(event, Pressed):
                    inbox.pressed(Press(None, event.data))
                    inbox.advance(event.id)
                else:
                    inbox.connected()
        finally:
            stream.close()

    def check(self) -> None:
        url = self._table.reply_url
        self._call("GET", f"{url}/auth", _NO_READING, headers=self._login)
        # Post without a login, as a button does. Button data has no spaces, so the listener ignores this
        # text.
        unstored = {"Cache": "no", "Firebase": "no"}
        self._call("POST", url, _NO_PRESSING, headers=unstored, content="A check by Tareas")
        self._require_protected_topic()

    def _require_protected_topic(self) -> None:
        """A token protects nothing unless the server also keeps everyone else out."""
        if self._topic_is_protected:
            return
        try:
            self._call("GET", f"{self._table.api_url}/{self._table.topic}/auth", "")
        except _Forbidden:
            self._topic_is_protected = True
        else:
            raise ChatError(
                "The topic could be guessed and can be read without a token, so anyone could press its "
                f"buttons. Reserve it on the server, or rename it. {RANDOM_TOPIC}"
            )

    def _fields(self, post: Post, replaces: str | None) -> dict[str, Any]:
        # The iPhone app shows Markdown as it was typed, with every backslash.
        body = plain(post.blocks).strip()
        button = {"action": "http", "url": self._table.reply_url, "clear": True}
        fields: dict[str, Any] = {
            "topic": self._table.topic,
            "title": header_text(post.title) if body else "",
            # The server would turn an empty message into the word "triggered".
            "message": valid_text(body or post.title.strip() or "(empty)"),
            "actions": [
                button | {"label": header_text(each.label) or "(empty)", "body": each.data}
                for row in post.buttons
                for each in row
            ],
        }
        if post.urgent:
            fields["priority"] = ntfy_limits.WAKING_PRIORITY
        if post.link:
            fields["click"] = post.link
        if replaces:
            fields |= {"sequence_id": replaces, "priority": _LOW_PRIORITY}
        return fields

    def _publish(self, post: Post, replaces: str | None = None) -> str:
        if not self.fits(post):
            raise ChatError("The message is too long for ntfy, or has over 3 buttons. Send a shorter one.")
        if post.buttons:
            self._require_protected_topic()
        headers = self._login | {"Content-Type": "application/json"}
        content = as_json(self._fields(post, replaces))
        answer = self._call(
            "POST", f"{self._table.api_url}/", _NO_PUBLISHING, headers=headers, content=content
        )
        if not isinstance(message_id := answer.get("id"), str):
            raise ChatError(_NOT_NTFY)
        return message_id

    def _read(self, since: str, stream: "Stream") -> None:
        import httpx2

        url = f"{self._table.reply_url}/json?since={since}"
        timeout = httpx2.Timeout(_TIMEOUT, read=LONGEST_SILENCE)
        # The listener shuts this connection down, so it must not go back to the pool for `send` to use.
        headers = self._login | {"Connection": "close"}
        opened = False
        try:
            with self._request("GET", url, _NO_READING, headers=headers, timeout=timeout) as response:
                if not stream.attach(response.extensions["network_stream"].get_extra_info("socket")):
                    return
                for line in response.iter_lines():
                    if event := event_in(line):
                        opened = True
                        stream.events.put(event)
            raise ChatError(_OUTAGE if opened else _NOT_NTFY)
        except Exception as error:
            stream.events.put(error)

    def _call(self, method: str, url: str, if_forbidden: str, **options: Any) -> dict[str, Any]:
        with self._request(method, url, if_forbidden, **options) as response:
            if answer := object_in(response.read()):
                return answer
        raise ChatError(_NOT_NTFY)

    @contextmanager
    def _request(
        self, method: str, url: str, if_forbidden: str, **options: Any
    ) -> Iterator["httpx2.Response"]:
        import httpx2

        self._pacer.refuse_if_held()
        try:
            with self._http.stream(method, url, **options) as response:
                if response.status_code != 200:
                    raise self._refusal(response, if_forbidden)
                yield response
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            # The client's own words may hold the URL, and so a topic.
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise ChatError(
                    "The ntfy server's certificate is not trusted. Renew it, or name its authority in "
                    "SSL_CERT_FILE."
                ) from None
            raise ChatError(_OUTAGE) from None

    def _refusal(self, response: "httpx2.Response", if_forbidden: str) -> ChatError:
        status, code = response.status_code, object_in(response.read()).get("code")
        if status == 429:
            return self._pause(response.headers.get("Retry-After", ""), daily=code == _DAILY_QUOTA_CODE)
        if status == 401 and "Authorization" in response.request.headers:
            return ChatError("ntfy refused the token. Make another with `ntfy token add` or in its web app.")
        if status in (401, 403):
            return _Forbidden(if_forbidden)
        if status >= 500:
            return ChatError(_OUTAGE)
        if response.is_redirect:
            return ChatError("api_url redirects elsewhere. Give the final address, usually with https.")
        if status == 413:
            return RefusedError("It is too large for the ntfy server.")
        if status == 404 or not isinstance(code, int):
            return ChatError(_NOT_NTFY)
        return RefusedError(f"ntfy refused the request with error {code}. Its log gives the cause.")

    def _pause(self, retry_after: str, *, daily: bool) -> ChatError:
        if daily:
            wait, cause = 600.0, "The day's quota of ntfy messages is used up"
        else:
            wait, cause = 15.0, "ntfy is limiting requests"
        # Only a proxy in front of ntfy sends this header.
        if retry_after.isdecimal():
            wait = min(max(float(retry_after), 1), 3600)
        return self._pacer.hold(wait, f"{cause}. Tareas waits and tries again. If it lasts, raise the limit.")


class _Forbidden(ChatError):
    pass
