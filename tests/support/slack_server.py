"""A stand-in for Slack on loopback: the Web API and Socket Mode, written from their documentation."""

import base64
import hashlib
import itertools
import json
import re
import secrets
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

CONTINUATION, TEXT, CLOSE, PING, PONG = 0, 1, 8, 9, 10
SCOPES = {
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "chat.postEphemeral": "chat:write",
    "conversations.history": "channels:history",
}
# Slack allows a message a second in a channel, and "short bursts" of no stated size.
BURST = 10


class _Refused(Exception):
    def __init__(self, error, status=200, **more):
        self.status = status
        self.body = {"ok": False, "error": error, **more}


@dataclass
class Message:
    id: str
    chat: str
    reply_to: str | None
    body: dict
    """As it was last posted or updated."""

    @property
    def text(self):
        if not self.body.get("blocks"):
            return self.body["text"]
        rich = [block for block in self.body["blocks"] if block["type"] == "rich_text"]
        parts = [part["elements"] for block in rich for part in block["elements"]]
        return "\n".join("".join(leaf.get("text") or leaf["url"] for leaf in part) for part in parts)

    @property
    def buttons(self):
        rows = [block["elements"] for block in self.body.get("blocks", []) if block["type"] == "actions"]
        return {button["text"]["text"]: button["value"] for row in rows for button in row}


def frame(opcode, data, final=True):
    if len(data) < 126:
        length = bytes([len(data)])
    else:
        length = b"\x7e" + len(data).to_bytes(2) if len(data) < 65536 else b"\x7f" + len(data).to_bytes(8)
    return bytes([final << 7 | opcode]) + length + data


def _check_content(body):
    blocks = body.get("blocks") or []
    if not blocks and not body.get("text"):
        raise _Refused("no_text")
    if len(json.dumps(blocks)) > 13_000:
        raise _Refused("msg_blocks_too_long")
    if len(blocks) > 50 or not all(map(_is_valid, blocks)):
        raise _Refused("invalid_blocks")


def _is_valid(block):
    elements = block.get("elements")
    if block["type"] == "actions":
        return 0 < len({button["action_id"] for button in elements}) == len(elements) <= 25 and all(
            b["text"]["type"] == "plain_text" and 0 < len(b["text"]["text"]) <= 75 and len(b["value"]) <= 2000
            for b in elements
        )
    return block["type"] == "rich_text" and all(
        leaf.get("text") or leaf.get("url") for part in elements for leaf in part["elements"]
    )


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True
    silent = False

    def do_POST(self):
        slack = self.server.slack
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path in slack._uploads:
            slack._uploads[self.path]["data"] = raw
            self.send_response(200)
            self.end_headers()
            return
        raw = raw.decode()
        body = json.loads(raw) if raw.startswith("{") else dict(parse_qsl(raw))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            status, reply = 200, {"ok": True} | slack._call(self.path.removeprefix("/api/"), token, body)
        except _Refused as refused:
            status, reply = refused.status, refused.body
        data = b"<html>Server Error</html>" if status >= 500 else json.dumps(reply).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("content-type", "text/html" if status >= 500 else "application/json")
            self.send_header("content-length", str(len(data)))
            self.send_header("x-oauth-scopes", ",".join(slack.scopes))
            if status == 429:
                self.send_header("retry-after", str(slack.retry_after))
            self.end_headers()
            self.wfile.write(data)

    def do_GET(self):
        slack = self.server.slack
        if slack._tickets.pop(self.path, None) is None:
            self.send_error(401)
            return
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.protocol_version = "HTTP/1.1"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header(
            "Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        )
        self.end_headers()
        slack._join(self)
        try:
            with suppress(OSError):
                while (received := self._read_frame()) and received[0] != CLOSE:
                    slack._take(self, *received)
        finally:
            slack._leave(self)

    def _read_frame(self):
        head = self.rfile.read(2)
        # A server must close on a frame that is not masked.
        if len(head) < 2 or not head[1] & 0x80:
            return None
        length = head[1] & 0x7F
        if length >= 126:
            length = int.from_bytes(self.rfile.read(2 if length == 126 else 8))
        mask = itertools.cycle(self.rfile.read(4))
        return head[0] & 0x0F, bytes(a ^ b for a, b in zip(self.rfile.read(length), mask, strict=False))

    def write(self, data):
        if not self.silent:
            with suppress(OSError):
                self.connection.sendall(data)

    def write_json(self, message):
        self.write(frame(TEXT, json.dumps(message).encode()))

    def drop(self):
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

    def log_message(self, *_):
        pass


class SlackServer:
    """The bot is in `channels` and in every direct chat, whose ids start with D."""

    chat = "C0TAREAS01"
    bot = "U0TAREASBOT"

    def __init__(self):
        self.token = f"xoxb-1-{secrets.token_hex(12)}"
        self.app_token = f"xapp-1-{secrets.token_hex(12)}"
        self.scopes = ["chat:write", "files:write", "channels:history", "groups:history", "im:history"]
        self.channels = {self.chat}
        self.retry_after = 1
        self.messages = []
        self.ephemerals = []
        self.calls = []
        self.acknowledged = []
        self.pongs = []
        self.sockets_opened = 0
        self.answering = threading.Event()
        """Clear it, and the Web API hangs."""
        self.answering.set()
        self._lock = threading.RLock()
        self._numbers = itertools.count(1)
        self.files = []
        """The channel, name and bytes of each that was shared."""
        self._uploads = {}
        self._tickets = {}
        self._sockets = []
        self._unacknowledged = {}
        self._last_update = []
        self._due = {}
        self._failure, self._failures_left = None, 0

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.slack = self
        self._address = f"127.0.0.1:{self._server.server_port}"
        self.api_url = f"http://{self._address}/api"
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()
        self.drop_sockets()
        self._thread.join()

    def table(self, name):
        return (
            f'[channels.{name}]\nkind = "slack"\ntoken = "{self.token}"\napp_token = "{self.app_token}"\n'
            f'chat = "{self.chat}"\napi_url = "{self.api_url}"\n'
        )

    @property
    def connected(self):
        return bool(self._sockets)

    @property
    def toasts(self):
        return [message.text for message in self.ephemerals]

    def press(self, message, label, sender, data=None):
        """Returns whether a socket was open. Slack keeps no press for later."""
        action = {"type": "button", "text": {"text": label}, "value": data or message.buttons[label]}
        payload = {
            "type": "block_actions",
            "user": {"id": sender, "team_id": "T0TEAM"},
            "channel": {"id": message.chat},
            "container": {"type": "message", "message_ts": message.id, "channel_id": message.chat},
            "message": {"ts": message.id, "user": self.bot}
            | ({"thread_ts": message.reply_to} if message.reply_to else {}),
            "actions": [action],
        }
        return self._update([{"type": "interactive", "payload": payload}])

    def say(self, text, sender, chat=None, reply_to=None):
        """A mention comes twice, as it does to an app that has subscribed to app_mention as well."""
        chat = chat or (reply_to.chat if reply_to else self.chat)
        direct = chat.startswith("D")
        text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        text = re.sub(r"https?://\S+", r"<\g<0>>", text)
        event = {"user": sender, "channel": chat, "ts": self._ts(), "text": text}
        if reply_to:
            event["thread_ts"] = reply_to.reply_to or reply_to.id
        mention = not reply_to and not direct
        if mention:
            event["text"] = f"<@{self.bot}> {text}"
        message = event | {"type": "message", "channel_type": "im" if direct else "channel"}
        self.emit(message, *([event | {"type": "app_mention"}] if mention else []))
        return event["ts"]

    def emit(self, *events):
        """An event that is not acknowledged comes again on the next socket."""
        payloads = [{"type": "event_callback", "event_id": f"Ev{self._ts()}", "event": e} for e in events]
        self._update([{"type": "events_api", "payload": p, "retry_attempt": 0} for p in payloads])

    def repeat_last_update(self):
        self._update([update | {"retry_attempt": 1} for update in self._last_update])

    def fail(self, status, times=None):
        """Fails the next calls with an HTTP status, or with an error's name inside HTTP 200.

        401 stands for invalid_auth, which Slack sends that way. Without `times`, any failure but 429 also
        drops the sockets.
        """
        with self._lock:
            self._failure = "invalid_auth" if status == 401 else status
            self._failures_left = float("inf") if times is None else times
            if times is None and status != 429:
                self.drop_sockets()

    def recover(self):
        with self._lock:
            self._failures_left = 0

    def drop_sockets(self):
        with self._lock:
            while self._sockets:
                self._sockets.pop().drop()

    def silence_sockets(self):
        """As when a router forgets the connection: nothing arrives, and nothing says so."""
        with self._lock:
            for link in self._sockets:
                link.silent = True

    def disconnect(self, reason):
        self.write(frame(TEXT, json.dumps({"type": "disconnect", "reason": reason}).encode()))

    def write(self, data):
        with self._lock:
            self._sockets[-1].write(data)

    def _ts(self):
        return f"{int(time.time())}.{next(self._numbers):06}"

    def _update(self, updates):
        with self._lock:
            self._last_update = updates
            for update in updates:
                self._send(update)
            return self.connected

    def _send(self, update):
        envelope_id = secrets.token_hex(8)
        if update["type"] == "events_api":
            self._unacknowledged[envelope_id] = update
        if self._sockets:
            self._sockets[-1].write_json(update | {"envelope_id": envelope_id})

    def _join(self, link):
        with self._lock:
            self._sockets.append(link)
            self.sockets_opened += 1
            link.write_json({"type": "hello", "num_connections": len(self._sockets)})
            waiting, self._unacknowledged = self._unacknowledged, {}
            for update in waiting.values():
                self._send(update | {"retry_attempt": update["retry_attempt"] + 1, "retry_reason": "timeout"})

    def _leave(self, link):
        with self._lock, suppress(ValueError):
            self._sockets.remove(link)

    def _take(self, link, opcode, data):
        with self._lock:
            if opcode == PING:
                link.write(frame(PONG, data))
            elif opcode == PONG:
                self.pongs.append(data)
            elif opcode == TEXT:
                envelope_id = json.loads(data)["envelope_id"]
                self._unacknowledged.pop(envelope_id, None)
                self.acknowledged.append(envelope_id)

    def _call(self, method, token, body):
        self.calls.append(method)
        self.answering.wait()
        with self._lock:
            if self._failures_left > 0:
                self._failures_left -= 1
                if isinstance(self._failure, str):
                    raise _Refused(self._failure)
                raise _Refused("ratelimited" if self._failure == 429 else "fatal_error", self._failure)
            if token not in (self.token, self.app_token):
                raise _Refused("invalid_auth" if token else "not_authed")
            if (token == self.app_token) != (method == "apps.connections.open"):
                raise _Refused("not_allowed_token_type")
            if method in SCOPES:
                self._check_access(SCOPES[method], body.get("channel", ""))
            if method.startswith("chat."):
                _check_content(body)
            if not (answer := self._METHODS.get(method)):
                raise _Refused("unknown_method")
            return answer(self, body)

    def _check_access(self, scope, chat):
        if scope not in self.scopes:
            raise _Refused("missing_scope", needed=scope, provided=",".join(self.scopes))
        if chat not in self.channels and not chat.startswith("D"):
            raise _Refused("not_in_channel" if chat.startswith("C") else "channel_not_found")

    def _open_connection(self, _):
        path = f"/link/?ticket={secrets.token_hex(8)}&app_id=A0TAREAS"
        self._tickets[path] = True
        return {"url": f"ws://{self._address}{path}"}

    def _post(self, body):
        chat, now = body["channel"], time.monotonic()
        due = max(self._due.get(chat, now), now) + 1
        if due - now > BURST:
            raise _Refused("ratelimited", 429)
        self._due[chat] = due
        message = Message(self._ts(), chat, body.get("thread_ts"), body)
        self.messages.append(message)
        return {"channel": chat, "ts": message.id, "warning": "superfluous_charset"}

    def _edit(self, body):
        if len(body.get("text", "").encode()) > 4000:
            raise _Refused("msg_too_long")
        for message in self.messages:
            if (message.chat, message.id) == (body["channel"], body["ts"]):
                # Blocks that an update leaves out are kept.
                message.body = message.body | body
                return {"channel": message.chat, "ts": message.id}
        raise _Refused("message_not_found")

    def _post_ephemeral(self, body):
        if not body.get("user"):
            raise _Refused("user_not_in_channel")
        self.ephemerals.append(Message(self._ts(), body["channel"], body.get("thread_ts"), body))
        return {"message_ts": self.ephemerals[-1].id}

    def _offer_upload(self, body):
        self._check_access("files:write", self.chat)
        if not int(body["length"]):
            raise _Refused("missing_argument")
        file_id = f"F{next(self._numbers)}"
        self._uploads[f"/upload/{file_id}"] = {"name": body["filename"]}
        return {"file_id": file_id, "upload_url": f"http://{self._address}/upload/{file_id}"}

    def _complete_upload(self, body):
        self._check_access("files:write", body["channel_id"])
        files = json.loads(body["files"])
        for file in files:
            upload = self._uploads.pop(f"/upload/{file['id']}")
            self.files.append((body["channel_id"], upload["name"], upload["data"]))
        return {"files": files}

    _METHODS = {  # noqa: RUF012
        "files.getUploadURLExternal": _offer_upload,
        "files.completeUploadExternal": _complete_upload,
        "apps.connections.open": _open_connection,
        "auth.test": lambda self, _: {"user_id": self.bot, "bot_id": "B0TAREAS", "team_id": "T0TEAM"},
        "chat.postEphemeral": _post_ephemeral,
        "chat.postMessage": _post,
        "chat.update": _edit,
        "conversations.history": lambda *_: {"messages": [], "has_more": False},
    }
